import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.api.common.functions.FilterFunction;

/**
 * Passes every order on, and measures how fast the second half of them is read. That leaves out
 * Flink's start-up, the JIT's warm-up and the job's shutdown.
 */
@SuppressWarnings("serial")
final class Stopwatch implements FilterFunction<String> {
  private static final int LAP = 1024;

  /** When each lap of any reader ended. All readers are in this JVM. */
  private static final List<Long> LAPS = new ArrayList<>();

  private int orders;

  @Override
  public boolean filter(String order) {
    if (++orders % LAP == 0) {
      synchronized (LAPS) {
        LAPS.add(System.nanoTime());
      }
    }
    return true;
  }

  /** Writes the orders per second to the file "rate". */
  static void writeRate() throws IOException {
    List<Long> half = LAPS.subList(LAPS.size() / 2, LAPS.size());
    int laps = half.size() - 1;
    double seconds = (half.get(laps) - half.get(0)) / 1e9;
    Files.writeString(Path.of("rate"), Double.toString(laps * LAP / seconds));
  }
}
