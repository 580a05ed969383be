import static java.time.Duration.ofMillis;

import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.functions.co.ProcessJoinFunction;
import org.apache.flink.streaming.api.windowing.assigners.SlidingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.util.Collector;

/** The twins of tests/suite/flink/joins.rs. */
@SuppressWarnings("serial")
final class Joins {
  static void addTo(Recorder recorder, DataStream<Event> events) {
    DataStream<Event> lefts = events.filter(event -> event.id() % 2 == 0);
    DataStream<Event> rights = events.filter(event -> event.id() % 2 == 1);

    recorder.add(
        "interval_join",
        lefts
            .keyBy(Event::key)
            .intervalJoin(rights.keyBy(Event::key))
            .between(ofMillis(-10), ofMillis(25))
            .process(new ShowPair()));
    recorder.add(
        "interval_join_exclusive",
        lefts
            .keyBy(Event::key)
            .intervalJoin(rights.keyBy(Event::key))
            .between(ofMillis(-40), ofMillis(-5))
            .lowerBoundExclusive()
            .upperBoundExclusive()
            .process(new ShowPair()));
    recorder.add(
        "window_join",
        lefts
            .join(rights)
            .where(Event::key)
            .equalTo(Event::key)
            .window(SlidingEventTimeWindows.of(ofMillis(30), ofMillis(20)))
            .apply((Event left, Event right) -> left.id() + " " + right.id(), Types.STRING));
    recorder.add(
        "co_group",
        lefts
            .coGroup(rights)
            .where(Event::key)
            .equalTo(Event::key)
            .window(TumblingEventTimeWindows.of(ofMillis(50)))
            .apply(
                (left, right, out) -> out.collect(Windows.ids(left) + " " + Windows.ids(right)),
                Types.STRING));
  }

  private static final class ShowPair extends ProcessJoinFunction<Event, Event, String> {
    @Override
    public void processElement(Event left, Event right, Context context, Collector<String> out) {
      long distance = context.getRightTimestamp() - context.getLeftTimestamp();
      out.collect(left.id() + " " + right.id() + " " + distance);
    }
  }
}
