import java.util.ArrayList;
import java.util.List;
import java.util.function.Predicate;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.util.Collector;

/** Tries every rule on every order, as the usual job on broadcast state does. */
final class LoopedRules implements Rules {
  private final List<Rule> rules = new ArrayList<>();

  /** One class for all shapes, so that the JIT inlines its test. Unused parts are null or -1. */
  private record Condition(long user, long merchant, long[] products, String[] place)
      implements Predicate<Order> {
    @Override
    public boolean test(Order order) {
      if (products != null) {
        long product = order.product;
        return (products[0] == product || products[1] == product || products[2] == product)
            && order.quantity > 5;
      }
      if (place != null) {
        return place[0].equals(order.country) && place[1].equals(order.channel);
      }
      return user == order.user || merchant == order.merchant;
    }
  }

  @Override
  public void add(JsonNode row, String kind, JsonNode values) {
    rules.add(new Rule(row, condition(kind, values)));
  }

  @Override
  public void match(Order order, Collector<String> out) {
    for (Rule rule : rules) {
      rule.match(order, out);
    }
  }

  private static Condition condition(String kind, JsonNode values) {
    return switch (kind) {
      case "User" -> new Condition(values.asLong(), -1, null, null);
      case "Merchant" -> new Condition(-1, values.asLong(), null, null);
      case "Products" -> {
        long[] products = {values.get(0).asLong(), values.get(1).asLong(), values.get(2).asLong()};
        yield new Condition(-1, -1, products, null);
      }
      case "Place" -> {
        String[] place = {values.get(0).asText(), values.get(1).asText()};
        yield new Condition(-1, -1, null, place);
      }
      default -> throw new IllegalArgumentException(kind);
    };
  }
}
