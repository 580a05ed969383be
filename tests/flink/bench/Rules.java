import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.util.Collector;

/** A worker's rules. Each kind knows the shapes that the benchmark's rules have. */
interface Rules {
  /** Adds a rule whose condition is of this kind, and has these values. */
  void add(JsonNode row, String kind, JsonNode values);

  void match(Order order, Collector<String> out);

  /** A rule's range of amounts, and the rest of its condition. */
  record Rule(String id, double low, double high, Predicate<Order> rest) {
    Rule(JsonNode row, Predicate<Order> rest) {
      this(row.get("id").asText(), row.get("low").asDouble(), row.get("high").asDouble(), rest);
    }

    void match(Order order, Collector<String> out) {
      if (low <= order.amount && order.amount <= high && rest.test(order)) {
        out.collect("{\"rule_id\":\"" + id + "\",\"event\":" + order.line + "}");
      }
    }
  }

  /** Rules by a value that an order must have. */
  final class Index<K> {
    private final Map<K, List<Rule>> rules = new HashMap<>();

    void add(K key, Rule rule) {
      rules.computeIfAbsent(key, unused -> new ArrayList<>()).add(rule);
    }

    void match(K key, Order order, Collector<String> out) {
      List<Rule> candidates = rules.get(key);
      if (candidates != null) {
        for (Rule rule : candidates) {
          rule.match(order, out);
        }
      }
    }
  }
}
