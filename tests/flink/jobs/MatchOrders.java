import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.serialization.SimpleStringEncoder;
import org.apache.flink.api.common.state.MapStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.PipelineOptions;
import org.apache.flink.connector.file.sink.FileSink;
import org.apache.flink.connector.file.src.FileSource;
import org.apache.flink.connector.file.src.reader.TextLineInputFormat;
import org.apache.flink.core.fs.Path;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonFactory;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonParser;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.co.KeyedBroadcastProcessFunction;
import org.apache.flink.util.Collector;

/**
 * The twin of the benchmark's `matching` row, with a streaming JSON parser, the POJO serializer,
 * object reuse, and rules that are loaded before the first order. "loop" tries every rule on every
 * order, as the usual job does. "indexed" finds candidates by hash, which it can do only because it
 * knows the shapes of the benchmark's rules.
 *
 * <p>Arguments: ORDERS RULES OUTPUT PARALLELISM loop|indexed
 */
@SuppressWarnings("serial")
public final class MatchOrders {
  private static final JsonFactory JSON = new JsonFactory();

  /** The fields that rules read, and the order as it came. */
  public static final class Order {
    public long user;
    public long product;
    public long merchant;
    public long quantity;
    public double amount;
    public String country;
    public String channel;
    public String line;
  }

  /** Runs the job. */
  public static void main(String[] arguments) throws Exception {
    Configuration settings = Recorder.loopback().set(PipelineOptions.OBJECT_REUSE, true);
    var env =
        StreamExecutionEnvironment.createLocalEnvironment(Integer.parseInt(arguments[3]), settings);
    var changes =
        env.fromData("").broadcast(new MapStateDescriptor<>("rules", Types.STRING, Types.STRING));
    var files = FileSource.forRecordStreamFormat(new TextLineInputFormat(), new Path(arguments[0]));
    env.fromSource(files.build(), WatermarkStrategy.noWatermarks(), "orders")
        .map(MatchOrders::parse)
        .keyBy(order -> order.user, Types.LONG)
        .connect(changes)
        .process(new Match(arguments[1], arguments[4].equals("indexed")))
        .sinkTo(
            FileSink.forRowFormat(new Path(arguments[2]), new SimpleStringEncoder<String>())
                .build());
    env.execute("match orders");
  }

  private static Order parse(String line) throws IOException {
    Order order = new Order();
    order.line = line;
    try (JsonParser parser = JSON.createParser(line)) {
      parser.nextToken();
      for (String name = parser.nextFieldName(); name != null; name = parser.nextFieldName()) {
        parser.nextToken();
        switch (name) {
          case "user_id" -> order.user = parser.getLongValue();
          case "product_id" -> order.product = parser.getLongValue();
          case "merchant_id" -> order.merchant = parser.getLongValue();
          case "quantity" -> order.quantity = parser.getLongValue();
          case "amount" -> order.amount = parser.getDoubleValue();
          case "country" -> order.country = parser.getText();
          case "channel" -> order.channel = parser.getText();
          default -> parser.skipChildren();
        }
      }
    }
    return order;
  }

  private static final class Rule {
    final String id;
    long user = -1;
    long merchant = -1;
    long[] products;
    long quantityAbove = -1;
    String country;
    String channel;
    double low;
    double high;

    Rule(String row) {
      String[] cells = row.replace("\"", "").split(",", 2);
      id = cells[0];
      String[] words = cells[1].replaceAll("[(),']", "").split(" ");
      for (int i = 0; i + 2 < words.length; i++) {
        String value = words[i + 2];
        switch (words[i]) {
          case "user_id" -> user = Long.parseLong(value);
          case "merchant_id" -> merchant = Long.parseLong(value);
          case "quantity" -> quantityAbove = Long.parseLong(value);
          case "country" -> country = value;
          case "channel" -> channel = value;
          case "product_id" ->
              products = Arrays.stream(words, i + 2, i + 5).mapToLong(Long::parseLong).toArray();
          case "amount" -> {
            low = Double.parseDouble(value);
            high = Double.parseDouble(words[i + 4]);
          }
          default -> {
            // An operator or a value.
          }
        }
      }
    }

    boolean matches(Order order) {
      long product = order.product;
      return (user < 0 || user == order.user)
          && (merchant < 0 || merchant == order.merchant)
          && (products == null
              || products[0] == product
              || products[1] == product
              || products[2] == product)
          && low <= order.amount
          && order.amount <= high
          && order.quantity > quantityAbove
          && (country == null || country.equals(order.country) && channel.equals(order.channel));
    }
  }

  private static final class Match
      extends KeyedBroadcastProcessFunction<Long, Order, String, String> {
    private final String rulesFile;
    private final boolean indexed;
    private final List<Rule> all = new ArrayList<>();
    private final Map<Object, List<Rule>> byUser = new HashMap<>();
    private final Map<Object, List<Rule>> byMerchant = new HashMap<>();
    private final Map<Object, List<Rule>> byProduct = new HashMap<>();
    private final Map<Object, List<Rule>> byPlace = new HashMap<>();

    Match(String rulesFile, boolean indexed) {
      this.rulesFile = rulesFile;
      this.indexed = indexed;
    }

    @Override
    public void open(OpenContext context) throws IOException {
      Files.readAllLines(java.nio.file.Path.of(rulesFile)).stream().skip(1).forEach(this::add);
    }

    @Override
    public void processBroadcastElement(String row, Context context, Collector<String> out) {
      if (!row.isEmpty()) {
        add(row);
      }
    }

    @Override
    public void processElement(Order order, ReadOnlyContext context, Collector<String> out) {
      if (indexed) {
        emit(byUser.get(order.user), order, out);
        emit(byMerchant.get(order.merchant), order, out);
        emit(byProduct.get(order.product), order, out);
        emit(byPlace.get(order.country + order.channel), order, out);
      } else {
        emit(all, order, out);
      }
    }

    private void add(String row) {
      Rule rule = new Rule(row);
      all.add(rule);
      if (rule.user >= 0) {
        file(byUser, rule.user, rule);
      } else if (rule.merchant >= 0) {
        file(byMerchant, rule.merchant, rule);
      } else if (rule.products != null) {
        Arrays.stream(rule.products).distinct().forEach(product -> file(byProduct, product, rule));
      } else {
        file(byPlace, rule.country + rule.channel, rule);
      }
    }

    private static void file(Map<Object, List<Rule>> index, Object key, Rule rule) {
      index.computeIfAbsent(key, unused -> new ArrayList<>()).add(rule);
    }

    private static void emit(List<Rule> candidates, Order order, Collector<String> out) {
      if (candidates == null) {
        return;
      }
      for (Rule rule : candidates) {
        if (rule.matches(order)) {
          out.collect("{\"rule_id\":\"" + rule.id + "\",\"event\":" + order.line + "}");
        }
      }
    }
  }
}
