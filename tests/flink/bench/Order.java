import java.io.IOException;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonParser;

/** The fields that rules read, and the order as it came. Flink gives it the POJO serializer. */
public final class Order {
  public long user;
  public long product;
  public long merchant;
  public long quantity;
  public double amount;
  public String country;
  public String channel;
  public String sku;
  public String line;

  static Order parse(String line) throws IOException {
    Order order = new Order();
    order.line = line;
    try (JsonParser parser = Json.FACTORY.createParser(line)) {
      parser.nextToken();
      order.readFields(parser);
    }
    return order;
  }

  private void readFields(JsonParser parser) throws IOException {
    for (String name = parser.nextFieldName(); name != null; name = parser.nextFieldName()) {
      parser.nextToken();
      switch (name) {
        case "user_id" -> user = parser.getLongValue();
        case "product_id" -> product = parser.getLongValue();
        case "merchant_id" -> merchant = parser.getLongValue();
        case "quantity" -> quantity = parser.getLongValue();
        case "amount" -> amount = parser.getDoubleValue();
        case "country" -> country = parser.getText();
        case "channel" -> channel = parser.getText();
        case "sku" -> sku = parser.getText();
        case "customer", "address", "item", "payment" -> readFields(parser);
        default -> parser.skipChildren();
      }
    }
  }
}
