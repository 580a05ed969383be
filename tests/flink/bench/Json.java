import java.io.IOException;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonFactory;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonParser;

/** Orders are read with a streaming parser, which builds no tree. */
final class Json {
  static final JsonFactory FACTORY = new JsonFactory();

  /** The number in one field of an object. What follows that field is not read. */
  static long number(String object, String field) throws IOException {
    try (JsonParser parser = FACTORY.createParser(object)) {
      parser.nextToken();
      while (!parser.nextFieldName().equals(field)) {
        parser.nextToken();
        parser.skipChildren();
      }
      return parser.nextLongValue(0);
    }
  }
}
