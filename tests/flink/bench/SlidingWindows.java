import java.io.IOException;
import java.time.Duration;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.AggregateFunction;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonParser;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.functions.windowing.ProcessWindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.SlidingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.util.Collector;

/**
 * Sums each merchant's orders incrementally, in a sliding window as it is usually written. With
 * {@code --panes} it first sums tumbling windows, which spares Flink four of five updates.
 */
@SuppressWarnings("serial")
public final class SlidingWindows {
  private static final Duration SIZE = Duration.ofMinutes(5);
  private static final Duration SLIDE = Duration.ofMinutes(1);

  /** One order, or the sum of some. */
  public static final class Sales {
    public long merchant;
    public long time;
    public long orders;
    public long cents;
  }

  /** Runs the job. */
  public static void main(String[] arguments) throws Exception {
    Job job = new Job(arguments);
    DataStream<Sales> sales =
        job.orders(SlidingWindows::parse, Sales.class)
            .assignTimestampsAndWatermarks(
                WatermarkStrategy.<Sales>forBoundedOutOfOrderness(Duration.ofSeconds(5))
                    .withTimestampAssigner((order, previous) -> order.time));
    if (job.options.has("panes")) {
      sales =
          sales
              .keyBy(order -> order.merchant, Types.LONG)
              .window(TumblingEventTimeWindows.of(SLIDE))
              .aggregate(new Sum());
    }
    job.run(
        sales
            .keyBy(order -> order.merchant, Types.LONG)
            .window(SlidingEventTimeWindows.of(SIZE, SLIDE))
            .aggregate(new Sum(), new ToJson()));
  }

  private static Sales parse(String line) throws IOException {
    Sales order = new Sales();
    order.orders = 1;
    try (JsonParser parser = Json.FACTORY.createParser(line)) {
      parser.nextToken();
      for (String name = parser.nextFieldName(); name != null; name = parser.nextFieldName()) {
        parser.nextToken();
        switch (name) {
          case "merchant_id" -> order.merchant = parser.getLongValue();
          case "amount" -> order.cents = Math.round(parser.getDoubleValue() * 100);
          case "ts" -> order.time = parser.getLongValue();
          default -> parser.skipChildren();
        }
      }
    }
    return order;
  }

  private static final class Sum implements AggregateFunction<Sales, Sales, Sales> {
    @Override
    public Sales createAccumulator() {
      return new Sales();
    }

    @Override
    public Sales add(Sales more, Sales sum) {
      sum.merchant = more.merchant;
      sum.orders += more.orders;
      sum.cents += more.cents;
      return sum;
    }

    @Override
    public Sales merge(Sales sum, Sales other) {
      return add(other, sum);
    }

    @Override
    public Sales getResult(Sales sum) {
      return sum;
    }
  }

  private static final class ToJson extends ProcessWindowFunction<Sales, String, Long, TimeWindow> {
    @Override
    public void process(Long key, Context context, Iterable<Sales> sums, Collector<String> out) {
      Sales sum = sums.iterator().next();
      String window = "{\"merchant_id\":" + key + ",\"end\":" + context.window().getEnd();
      out.collect(window + ",\"orders\":" + sum.orders + ",\"cents\":" + sum.cents + "}");
    }
  }
}
