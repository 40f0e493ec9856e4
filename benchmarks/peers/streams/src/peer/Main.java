package peer;

import java.io.BufferedOutputStream;
import java.io.File;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;

/**
 * Files into a topic, a job on Kafka Streams, and its committed results into a file, all in one
 * JVM. Arguments: usage or sessions, the brokers, a new application id, and a folder for each batch.
 */
public final class Main {
  public static void main(String[] args) throws Exception {
    Thread.setDefaultUncaughtExceptionHandler((thread, error) -> die(error));
    Job job = Map.of("usage", new Usage(), "sessions", new Sessions()).get(args[0]);
    String brokers = args[1];
    String input = args[2] + "-input";
    String results = args[2] + "-results";
    List<String> batches = List.of(args).subList(3, args.length);
    try (Admin admin = Admin.create(Map.of("bootstrap.servers", brokers))) {
      admin.createTopics(List.of(new NewTopic(input, Job.PARTITIONS, (short) 1), new NewTopic(results, 1, (short) 1))).all().get();
    }

    StreamsBuilder builder = new StreamsBuilder();
    job.build(builder, builder.stream(input)).to(results);
    try (KafkaStreams streams = new KafkaStreams(builder.build(), Tuning.streams(brokers, args[2]))) {
      streams.setUncaughtExceptionHandler(Main::die);
      streams.start();
      produce(job, brokers, input, batches);
      write(job, brokers, results, Job.PARTITIONS * batches.size());
    }
  }

  private static void produce(Job job, String brokers, String topic, List<String> batches) throws IOException {
    try (var producer = new KafkaProducer<>(Tuning.producer(brokers), new ByteArraySerializer(), new ByteArraySerializer())) {
      for (String batch : batches) {
        File[] files = new File(batch).listFiles();
        Arrays.sort(files);
        for (File file : files) {
          try (Rows rows = new Rows(new FileInputStream(file))) {
            while (rows.next()) {
              producer.send(job.encode(topic, rows));
            }
          }
        }
        for (int partition = 0; partition < Job.PARTITIONS; partition++) {
          producer.send(new ProducerRecord<>(topic, partition, Job.MARKER, Job.MARKER));
        }
      }
    }
  }

  private static void write(Job job, String brokers, String topic, int markers) throws IOException {
    Path draft = Path.of("out", ".results.csv");
    try (var consumer = new KafkaConsumer<>(Tuning.consumer(brokers), new ByteArrayDeserializer(), new ByteArrayDeserializer());
        var file = new FileOutputStream(draft.toFile())) {
      var out = new BufferedOutputStream(file, 1 << 16);
      out.write(job.header().getBytes(StandardCharsets.UTF_8));
      consumer.assign(List.of(new TopicPartition(topic, 0)));
      while (markers > 0) {
        for (var record : consumer.poll(Duration.ofSeconds(1))) {
          out.write(record.value());
          if (record.value().length == 0) {
            markers--;
          }
        }
      }
      out.flush();
      file.getFD().sync();
    }
    Files.move(draft, Path.of("out", "results.csv"));
  }

  private static <T> T die(Throwable error) {
    error.printStackTrace();
    Runtime.getRuntime().halt(1);
    return null;
  }
}
