package peer;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Repartitioned;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;

/** Dedup by record id, then totals by subscriber and service, for one batch. No state is ever deleted, which spares it that work. */
final class Usage implements Job {
  /** Seconds, bytes and charge, which an input value has before its group. */
  private static final int FIGURES_BYTES = 3 * Long.BYTES;

  @Override
  public String header() {
    return "subscriber,service,records,seconds,bytes,charge\n";
  }

  @Override
  public ProducerRecord<byte[], byte[]> encode(String topic, Rows row) {
    byte[] group = row.pair(1, 4);
    return new ProducerRecord<>(topic,
        ByteBuffer.allocate(2 * Long.BYTES).putLong(row.idHalf(0, 0)).putLong(row.idHalf(0, 1)).array(),
        ByteBuffer.allocate(FIGURES_BYTES + group.length).putLong(row.number(5)).putLong(row.number(6)).putLong(row.scaled(7)).put(group).array());
  }

  @Override
  public KStream<byte[], byte[]> build(StreamsBuilder builder, KStream<byte[], byte[]> input) {
    builder.addStateStore(Job.store("seen")); // each key is written once, so a cache would only cost
    builder.addStateStore(Job.store("totals").withCachingEnabled());
    Optional<Set<Integer>> all = Optional.of(IntStream.range(0, PARTITIONS).boxed().collect(Collectors.toSet()));
    return input.process(FirstOnly::new, "seen")
        .repartition(Repartitioned.<byte[], byte[]>as("groups").withStreamPartitioner((topic, key, value, count) -> key.length == 0 ? all : Optional.empty()))
        .process(Totals::new, "totals");
  }

  private static final class FirstOnly extends ContextualProcessor<byte[], byte[], byte[], byte[]> {
    private static final byte[] SEEN = {1};

    private KeyValueStore<byte[], byte[]> seen;

    @Override
    public void init(ProcessorContext<byte[], byte[]> context) {
      super.init(context);
      seen = context.getStateStore("seen");
    }

    @Override
    public void process(Record<byte[], byte[]> record) {
      byte[] value = record.value();
      if (record.key().length == 0) {
        context().forward(record);
        context().commit();
      } else if (seen.get(record.key()) == null) {
        seen.put(record.key(), SEEN);
        context().forward(new Record<>(Arrays.copyOfRange(value, FIGURES_BYTES, value.length), Arrays.copyOf(value, FIGURES_BYTES), record.timestamp()));
      }
    }
  }

  /** Markers are counted as a group is, so that their count survives a crash. */
  private static final class Totals extends ContextualProcessor<byte[], byte[], byte[], byte[]> {
    private KeyValueStore<byte[], byte[]> totals;

    @Override
    public void init(ProcessorContext<byte[], byte[]> context) {
      super.init(context);
      totals = context.getStateStore("totals");
    }

    @Override
    public void process(Record<byte[], byte[]> record) {
      byte[] stored = totals.get(record.key());
      ByteBuffer sums = ByteBuffer.wrap(stored == null ? new byte[Long.BYTES + FIGURES_BYTES] : stored.clone());
      ByteBuffer figures = ByteBuffer.wrap(record.value());
      sums.putLong(0, sums.getLong(0) + 1);
      for (int at = Long.BYTES; figures.hasRemaining(); at += Long.BYTES) {
        sums.putLong(at, Math.addExact(sums.getLong(at), figures.getLong()));
      }
      totals.put(record.key(), sums.array());
      if (record.key().length == 0 && sums.getLong(0) == PARTITIONS) {
        emit(record);
      }
    }

    private void emit(Record<byte[], byte[]> marker) {
      try (var groups = totals.all()) {
        groups.forEachRemaining(group -> {
          if (group.key.length > 0) {
            ByteBuffer sums = ByteBuffer.wrap(group.value);
            String key = new String(group.key, StandardCharsets.UTF_8);
            context().forward(marker.withValue(Rows.line(key, sums.getLong(), sums.getLong(), sums.getLong(), sums.getLong())));
          }
        });
      }
      context().forward(marker);
      context().commit();
    }
  }
}
