import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.util.Collector;

/** Finds each rule by its equality. */
final class EqualityRules implements Rules {
  private final Index<Long> byUser = new Index<>();
  private final Index<Long> byMerchant = new Index<>();
  private final Index<Long> byProduct = new Index<>();
  private final Index<String> byPlace = new Index<>();

  @Override
  public void add(JsonNode row, String kind, JsonNode values) {
    Rule rule = new Rule(row, order -> true);
    switch (kind) {
      case "User" -> byUser.add(values.asLong(), rule);
      case "Merchant" -> byMerchant.add(values.asLong(), rule);
      case "Place" -> byPlace.add(values.get(0).asText() + values.get(1).asText(), rule);
      case "Products" -> {
        Rule bulk = new Rule(row, order -> order.quantity > 5);
        values.forEach(product -> byProduct.add(product.asLong(), bulk));
      }
      default -> throw new IllegalArgumentException(kind);
    }
  }

  @Override
  public void match(Order order, Collector<String> out) {
    byUser.match(order.user, order, out);
    byMerchant.match(order.merchant, order, out);
    byProduct.match(order.product, order, out);
    byPlace.match(order.country + order.channel, order, out);
  }
}
