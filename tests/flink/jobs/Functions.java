import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RuntimeContext;
import org.apache.flink.api.common.state.AggregatingState;
import org.apache.flink.api.common.state.AggregatingStateDescriptor;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.state.MapState;
import org.apache.flink.api.common.state.MapStateDescriptor;
import org.apache.flink.api.common.state.ReducingState;
import org.apache.flink.api.common.state.ReducingStateDescriptor;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.streaming.api.functions.co.KeyedBroadcastProcessFunction;
import org.apache.flink.util.Collector;

/** The twins of tests/suite/flink/functions.rs. */
@SuppressWarnings("serial")
final class Functions {
  private static final MapStateDescriptor<Long, Long> LIMITS =
      new MapStateDescriptor<>("limits", Types.LONG, Types.LONG);

  static void addTo(Recorder recorder, DataStream<Event> events, DataStream<Event> punctual) {
    recorder.add("reduce", events.keyBy(Event::key).reduce(Event::plus).map(Event::toCsv));
    recorder.add("timers", events.keyBy(Event::key).process(new Silence()));
    recorder.add("states", events.keyBy(Event::key).process(new EveryState()));
    recorder.add(
        "broadcast",
        punctual
            .keyBy(Event::key)
            .connect(punctual.filter(event -> event.id() % 25 == 0).broadcast(LIMITS))
            .process(new OverLimit()));
  }

  /** Reports keys that fall silent for 30 ms, by moving one timer. */
  private static final class Silence extends KeyedProcessFunction<String, Event, String> {
    private transient ValueState<Long> deadline;

    @Override
    public void open(OpenContext context) {
      deadline = getRuntimeContext().getState(new ValueStateDescriptor<>("deadline", Types.LONG));
    }

    @Override
    public void processElement(Event event, Context context, Collector<String> out)
        throws Exception {
      if (event.time() <= context.timerService().currentWatermark()) {
        out.collect("late " + event.id() + " at " + context.timerService().currentWatermark());
        return;
      }
      if (deadline.value() != null) {
        context.timerService().deleteEventTimeTimer(deadline.value());
      }
      deadline.update(event.time() + 30);
      context.timerService().registerEventTimeTimer(event.time() + 30);
    }

    @Override
    public void onTimer(long time, OnTimerContext context, Collector<String> out) {
      out.collect(context.getCurrentKey() + " is silent");
      deadline.clear();
    }
  }

  /** Fills one state of each kind, and shows them at timers, which late events set in the past. */
  private static final class EveryState extends KeyedProcessFunction<String, Event, String> {
    private transient ValueState<Integer> last;
    private transient ListState<Integer> ids;
    private transient MapState<Long, Integer> sizes;
    private transient ReducingState<Long> largest;
    private transient AggregatingState<Event, Long> total;

    @Override
    public void open(OpenContext context) {
      RuntimeContext runtime = getRuntimeContext();
      last = runtime.getState(new ValueStateDescriptor<>("last", Types.INT));
      ids = runtime.getListState(new ListStateDescriptor<>("ids", Types.INT));
      sizes = runtime.getMapState(new MapStateDescriptor<>("sizes", Types.LONG, Types.INT));
      largest =
          runtime.getReducingState(new ReducingStateDescriptor<>("largest", Math::max, Types.LONG));
      total =
          runtime.getAggregatingState(
              new AggregatingStateDescriptor<>("total", new Windows.Total(), Types.LONG));
    }

    @Override
    public void processElement(Event event, Context context, Collector<String> out)
        throws Exception {
      last.update(event.id());
      ids.add(event.id());
      long size = event.amount() / 40;
      sizes.put(size, sizes.contains(size) ? sizes.get(size) + 1 : 1);
      largest.add(event.amount());
      total.add(event);
      context.timerService().registerEventTimeTimer(Math.floorDiv(event.time(), 100) * 100 + 99);
    }

    @Override
    public void onTimer(long time, OnTimerContext context, Collector<String> out) throws Exception {
      List<Integer> listed = new ArrayList<>();
      ids.get().forEach(listed::add);
      Map<Long, Integer> mapped = new TreeMap<>();
      sizes.entries().forEach(entry -> mapped.put(entry.getKey(), entry.getValue()));
      out.collect(
          String.format(
              "%s %s %s %s %s %s",
              context.getCurrentKey(), last.value(), listed, mapped, largest.get(), total.get()));
      ids.clear();
      sizes.remove(0L);
      largest.clear();
    }
  }

  /**
   * Reports events over the limit that held at their time. Flink's two inputs race, so this keeps
   * every limit, and has each event wait for a timer. The twin needs neither.
   */
  private static final class OverLimit
      extends KeyedBroadcastProcessFunction<String, Event, Event, String> {
    private transient ListState<Event> waiting;

    @Override
    public void open(OpenContext context) {
      waiting = getRuntimeContext().getListState(new ListStateDescriptor<>("waiting", Event.class));
    }

    @Override
    public void processBroadcastElement(Event limit, Context context, Collector<String> out)
        throws Exception {
      context.getBroadcastState(LIMITS).put(limit.time(), limit.amount());
    }

    @Override
    public void processElement(Event event, ReadOnlyContext context, Collector<String> out)
        throws Exception {
      waiting.add(event);
      context.timerService().registerEventTimeTimer(event.time());
    }

    @Override
    public void onTimer(long time, OnTimerContext context, Collector<String> out) throws Exception {
      TreeMap<Long, Long> limits = new TreeMap<>();
      for (var limit : context.getBroadcastState(LIMITS).immutableEntries()) {
        limits.put(limit.getKey(), limit.getValue());
      }
      var limit = limits.floorEntry(time);
      List<Event> later = new ArrayList<>();
      for (Event event : waiting.get()) {
        if (event.time() > time) {
          later.add(event);
        } else if (limit != null && event.amount() > limit.getValue()) {
          out.collect(event.id() + " is over " + limit.getValue());
        }
      }
      waiting.update(later);
    }
  }
}
