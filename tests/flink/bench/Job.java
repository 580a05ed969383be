import java.io.BufferedReader;
import java.io.File;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.time.Duration;
import java.util.Comparator;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.MapFunction;
import org.apache.flink.api.common.serialization.SimpleStringEncoder;
import org.apache.flink.api.common.serialization.SimpleStringSchema;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.source.Source;
import org.apache.flink.configuration.CheckpointingOptions;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.PipelineOptions;
import org.apache.flink.configuration.RestartStrategyOptions;
import org.apache.flink.configuration.StateRecoveryOptions;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.datagen.source.DataGeneratorSource;
import org.apache.flink.connector.file.sink.FileSink;
import org.apache.flink.connector.file.src.FileSource;
import org.apache.flink.connector.file.src.reader.TextLineInputFormat;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.core.fs.Path;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.PrintSink;
import org.apache.flink.streaming.api.functions.sink.filesystem.rollingpolicies.OnCheckpointRollingPolicy;
import org.apache.flink.util.ParameterTool;
import org.apache.flink.util.TimeUtils;

/**
 * What the benchmark's jobs share: two slots, object reuse, and their input and output.
 *
 * <p>{@code --events} is a folder, which {@code --follow} keeps reading, a {@code kafka:} URL, or
 * "stdin" with the {@code --count} of its lines. {@code --output} is a folder or a {@code kafka:}
 * URL, and standard output if it is missing. {@code --checkpoints} gives their interval. Any key of
 * Flink's configuration is an option too.
 */
final class Job {
  private static final BufferedReader STDIN =
      new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));

  final ParameterTool options;
  final StreamExecutionEnvironment env;

  Job(String[] arguments) throws IOException {
    options = ParameterTool.fromArgs(arguments);
    Configuration settings = Recorder.loopback().set(PipelineOptions.OBJECT_REUSE, true);
    // A type that falls back to Kryo, which halves Flink's speed, must fail the job.
    settings.set(PipelineOptions.GENERIC_TYPES, false);
    settings.addAll(options.getConfiguration());
    if (options.has("checkpoints")) {
      checkpoint(settings, TimeUtils.parseDuration(options.get("checkpoints")));
    }
    env = StreamExecutionEnvironment.createLocalEnvironment(2, settings);
  }

  /** The orders, each parsed where it is read. */
  <T> DataStream<T> orders(MapFunction<String, T> parse, Class<T> type) {
    int readers = options.has("count") ? 1 : env.getParallelism();
    return env.fromSource(source(), WatermarkStrategy.noWatermarks(), "orders")
        .setParallelism(readers)
        .filter(new Stopwatch())
        .setParallelism(readers)
        .map(parse)
        .returns(type)
        .setParallelism(readers);
  }

  /** Runs the job to its end. */
  void run(DataStream<String> results) throws Exception {
    results.sinkTo(sink());
    env.execute();
    Stopwatch.writeRate();
  }

  private Source<String, ?, ?> source() {
    URI events = URI.create(options.getRequired("events"));
    if (events.getPath().equals("stdin")) {
      long count = options.getLong("count");
      return new DataGeneratorSource<>(number -> STDIN.readLine(), count, Types.STRING);
    }
    if (events.isAbsolute()) {
      return KafkaSource.<String>builder()
          .setBootstrapServers(events.getAuthority())
          .setTopics(events.getPath().substring(1))
          .setBounded(OffsetsInitializer.latest())
          .setValueOnlyDeserializer(new SimpleStringSchema())
          .build();
    }
    Path folder = new Path(events.getPath());
    var files = FileSource.forRecordStreamFormat(new TextLineInputFormat(), folder);
    return (options.has("follow") ? files.monitorContinuously(Duration.ofMillis(100)) : files)
        .build();
  }

  private Sink<String> sink() {
    if (!options.has("output")) {
      return new PrintSink<>();
    }
    URI output = URI.create(options.get("output"));
    if (output.isAbsolute()) {
      String topic = output.getPath().substring(1);
      return KafkaSink.<String>builder()
          .setBootstrapServers(output.getAuthority())
          .setRecordSerializer(
              KafkaRecordSerializationSchema.builder()
                  .setTopic(topic)
                  .setValueSerializationSchema(new SimpleStringSchema())
                  .build())
          .setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE)
          .setTransactionalIdPrefix(topic)
          .setProperty("transaction.timeout.ms", "120000")
          .build();
    }
    return FileSink.forRowFormat(new Path(output.getPath()), new SimpleStringEncoder<String>())
        .withRollingPolicy(OnCheckpointRollingPolicy.build())
        .build();
  }

  /** Checkpoints to the folder "state", and lets the same command resume, as flott's does. */
  private static void checkpoint(Configuration settings, Duration interval) throws IOException {
    var folder = Files.createDirectories(new File("state").toPath());
    settings.set(CheckpointingOptions.CHECKPOINTS_DIRECTORY, folder.toUri().toString());
    settings.set(CheckpointingOptions.CHECKPOINTING_INTERVAL, interval);
    settings.set(RestartStrategyOptions.RESTART_STRATEGY, "none");
    try (var files = Files.walk(folder)) {
      files
          .filter(file -> file.endsWith("_metadata"))
          .max(Comparator.comparingLong(file -> file.toFile().lastModified()))
          .map(last -> last.toUri().toString())
          .ifPresent(last -> settings.set(StateRecoveryOptions.SAVEPOINT_PATH, last));
    }
  }
}
