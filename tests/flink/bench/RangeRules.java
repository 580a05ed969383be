import java.util.function.Predicate;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.util.Collector;

/** Finds ranges in buckets of their own width, and patterns by a prefix or suffix of one length. */
final class RangeRules implements Rules {
  private static final int USERS = 100;
  private static final int PRODUCTS = 10;
  private static final int AFFIX = 5;

  private final Index<Long> byUsers = new Index<>();
  private final Index<Long> byProducts = new Index<>();
  private final Index<String> byPrefix = new Index<>();
  private final Index<String> bySuffix = new Index<>();

  private record Range(long first, long last) {
    Range(JsonNode ends) {
      this(ends.get(0).asLong(), ends.get(1).asLong());
    }

    boolean has(long value) {
      return first <= value && value <= last;
    }

    void file(Index<Long> index, int width, Rule rule) {
      for (long bucket = first / width; bucket <= last / width; bucket++) {
        index.add(bucket, rule);
      }
    }
  }

  @Override
  public void add(JsonNode row, String kind, JsonNode values) {
    switch (kind) {
      case "Prefix" -> byPrefix.add(values.asText(), new Rule(row, order -> true));
      case "Suffix" -> bySuffix.add(values.asText(), new Rule(row, order -> true));
      case "Users" -> addUsers(row, new Range(values));
      case "UsersOrProducts" -> {
        Range users = new Range(values.get(0));
        Range products = new Range(values.get(1));
        addUsers(row, users);
        // An order in both ranges matches once.
        Predicate<Order> rest = order -> products.has(order.product) && !users.has(order.user);
        products.file(byProducts, PRODUCTS, new Rule(row, rest));
      }
      default -> throw new IllegalArgumentException(kind);
    }
  }

  @Override
  public void match(Order order, Collector<String> out) {
    byUsers.match(order.user / USERS, order, out);
    byProducts.match(order.product / PRODUCTS, order, out);
    byPrefix.match(order.sku.substring(0, AFFIX), order, out);
    bySuffix.match(order.sku.substring(order.sku.length() - AFFIX), order, out);
  }

  private void addUsers(JsonNode row, Range users) {
    users.file(byUsers, USERS, new Rule(row, order -> users.has(order.user)));
  }
}
