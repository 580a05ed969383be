import io.lettuce.core.RedisClient;
import io.lettuce.core.api.async.RedisAsyncCommands;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.streaming.api.datastream.AsyncDataStream;
import org.apache.flink.streaming.api.functions.async.ResultFuture;
import org.apache.flink.streaming.api.functions.async.RichAsyncFunction;

/**
 * Joins each order with its product: from a copy of the file {@code --table} that each worker loads
 * before the first order, or by a request to the Redis at {@code --lookup}.
 */
@SuppressWarnings("serial")
public final class EnrichOrders {
  /** How many lookups a worker has under way. Flink's default is 100. */
  private static final int CAPACITY = 1000;

  /** Runs the job. */
  public static void main(String[] arguments) throws Exception {
    Job job = new Job(arguments);
    var orders = job.orders(line -> line, String.class);
    if (job.options.has("table")) {
      job.run(orders.map(new FromTable(job.options.get("table"))));
    } else {
      var lookup = new FromRedis(job.options.get("lookup"));
      job.run(AsyncDataStream.orderedWait(orders, lookup, 1, TimeUnit.MINUTES, CAPACITY));
    }
  }

  private static String joined(String order, String product) {
    return "{\"event\":" + order + ",\"row\":" + product + "}";
  }

  private static final class FromTable extends RichMapFunction<String, String> {
    private final String file;
    private final Map<Long, String> products = new HashMap<>();

    FromTable(String file) {
      this.file = file;
    }

    @Override
    public void open(OpenContext context) throws IOException {
      for (String product : Files.readAllLines(Path.of(file))) {
        products.put(Json.number(product, "id"), product);
      }
    }

    @Override
    public String map(String order) throws IOException {
      return joined(order, products.get(Json.number(order, "product_id")));
    }
  }

  private static final class FromRedis extends RichAsyncFunction<String, String> {
    private final String url;
    private transient RedisClient client;
    private transient RedisAsyncCommands<String, String> redis;

    FromRedis(String url) {
      this.url = url;
    }

    @Override
    public void open(OpenContext context) {
      client = RedisClient.create(url);
      redis = client.connect().async();
    }

    @Override
    public void asyncInvoke(String order, ResultFuture<String> result) throws IOException {
      redis
          .get(Long.toString(Json.number(order, "product_id")))
          .whenComplete(
              (product, failure) -> {
                if (failure == null) {
                  result.complete(List.of(joined(order, product)));
                } else {
                  result.completeExceptionally(failure);
                }
              });
    }

    @Override
    public void close() {
      client.close();
    }
  }
}
