import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import org.apache.flink.api.common.eventtime.BoundedOutOfOrdernessWatermarks;
import org.apache.flink.api.common.eventtime.WatermarkOutput;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;

/** One line of the reference jobs' input. */
public record Event(int id, String key, long time, long amount) {
  /** Events whose times pass zero, are out of order, and now and then are very late. */
  static List<Event> seeded() {
    Random random = new Random(5);
    List<Event> events = new ArrayList<>();
    for (int id = 0; id < 300; id++) {
      int delay = random.nextInt(random.nextInt(6) == 0 ? 200 : 20);
      String key = String.valueOf((char) ('a' + random.nextInt(4)));
      events.add(new Event(id, key, id * 5L - 300 - delay, 1 + random.nextInt(99)));
    }
    return events;
  }

  /** Flink's usual watermarks, but after every record instead of by the wall clock. */
  static WatermarkStrategy<Event> watermarks(long maxDelay) {
    return WatermarkStrategy.<Event>forGenerator(context -> new AfterEveryRecord(maxDelay))
        .withTimestampAssigner((event, previous) -> event.time());
  }

  Event plus(Event other) {
    return new Event(id, key, time, amount + other.amount);
  }

  String toCsv() {
    return id + "," + key + "," + time + "," + amount;
  }

  private static final class AfterEveryRecord extends BoundedOutOfOrdernessWatermarks<Event> {
    AfterEveryRecord(long maxDelay) {
      super(Duration.ofMillis(maxDelay));
    }

    @Override
    public void onEvent(Event event, long time, WatermarkOutput output) {
      super.onEvent(event, time, output);
      onPeriodicEmit(output);
    }
  }
}
