import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.MapStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.streaming.api.functions.co.KeyedBroadcastProcessFunction;
import org.apache.flink.util.Collector;

/**
 * Matches keyed orders against the {@code --rules} in a file, which it loads before the first order
 * so that it misses no match. {@code --index} is "equalities", "ranges" or "none".
 */
@SuppressWarnings("serial")
public final class MatchOrders extends KeyedBroadcastProcessFunction<Long, Order, String, String> {
  private static final ObjectMapper MAPPER = new ObjectMapper();

  private final String file;
  private final String index;
  private transient Rules rules;

  private MatchOrders(String file, String index) {
    this.file = file;
    this.index = index;
  }

  /** Runs the job. */
  public static void main(String[] arguments) throws Exception {
    Job job = new Job(arguments);
    var state = new MapStateDescriptor<>("rules", Types.STRING, Types.STRING);
    job.run(
        job.orders(Order::parse, Order.class)
            .keyBy(order -> order.user, Types.LONG)
            .connect(job.env.fromData("").broadcast(state))
            .process(new MatchOrders(job.options.get("rules"), job.options.get("index"))));
  }

  @Override
  public void open(OpenContext context) throws IOException {
    rules = emptyRules();
    for (String row : Files.readAllLines(Path.of(file))) {
      add(row);
    }
  }

  @Override
  public void processBroadcastElement(String row, Context context, Collector<String> out)
      throws IOException {
    if (!row.isEmpty()) {
      add(row);
    }
  }

  @Override
  public void processElement(Order order, ReadOnlyContext context, Collector<String> out) {
    rules.match(order, out);
  }

  private void add(String line) throws IOException {
    JsonNode row = MAPPER.readTree(line);
    String kind = row.get("condition").fieldNames().next();
    rules.add(row, kind, row.get("condition").get(kind));
  }

  private Rules emptyRules() {
    return switch (index) {
      case "equalities" -> new EqualityRules();
      case "ranges" -> new RangeRules();
      case "none" -> new LoopedRules();
      default -> throw new IllegalArgumentException(index);
    };
  }
}
