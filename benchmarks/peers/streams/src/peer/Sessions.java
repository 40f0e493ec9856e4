package peer;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;

/**
 * Merges partial records, and writes a session at the end of the batch that has its Stop. The
 * producer keys by session, so there is no repartition. Session windows would cost more, and
 * close on a gap rather than on a record.
 */
final class Sessions implements Job {
  private static final byte[] STOP = "Stop".getBytes(StandardCharsets.UTF_8);

  /** One record, or several merged. */
  private record Part(boolean stopped, long time, int records, long seconds, long bytes, long charge, byte[] subscriber) {
    private static final int FIXED_BYTES = 1 + Integer.BYTES + 4 * Long.BYTES;

    static Part decode(byte[] value) {
      ByteBuffer in = ByteBuffer.wrap(value);
      byte[] subscriber = new byte[value.length - FIXED_BYTES];
      in.get(FIXED_BYTES, subscriber);
      return new Part(in.get() == 1, in.getLong(), in.getInt(), in.getLong(), in.getLong(), in.getLong(), subscriber);
    }

    byte[] encode() {
      return ByteBuffer.allocate(FIXED_BYTES + subscriber.length).put((byte) (stopped ? 1 : 0))
          .putLong(time).putInt(records).putLong(seconds).putLong(bytes).putLong(charge).put(subscriber).array();
    }

    Part merge(Part next) {
      return new Part(stopped || next.stopped, Math.max(time, next.time), records + next.records, Math.max(seconds, next.seconds),
          next.time >= time ? next.bytes : bytes, Math.addExact(charge, next.charge), subscriber.length > 0 ? subscriber : next.subscriber);
    }
  }

  @Override
  public String header() {
    return "session_id,subscriber,records,seconds,bytes,charge\n";
  }

  @Override
  public ProducerRecord<byte[], byte[]> encode(String topic, Rows row) {
    Part part = new Part(row.is(2, STOP), row.epochSeconds(3), 1, row.number(4), row.number(5), row.scaled(6), row.bytes(1));
    return new ProducerRecord<>(topic, row.bytes(0), part.encode());
  }

  @Override
  public KStream<byte[], byte[]> build(StreamsBuilder builder, KStream<byte[], byte[]> input) {
    builder.addStateStore(Job.store("open").withCachingEnabled());
    return input.process(Merger::new, "open");
  }

  private static final class Merger extends ContextualProcessor<byte[], byte[], byte[], byte[]> {
    /** Spares each batch a scan. The store has the same facts, for a restart. */
    private final List<byte[]> stopped = new ArrayList<>();

    private KeyValueStore<byte[], byte[]> open;

    @Override
    public void init(ProcessorContext<byte[], byte[]> context) {
      super.init(context);
      open = context.getStateStore("open");
      stopped.clear();
      try (var sessions = open.all()) {
        sessions.forEachRemaining(session -> {
          if (Part.decode(session.value).stopped) {
            stopped.add(session.key);
          }
        });
      }
    }

    @Override
    public void process(Record<byte[], byte[]> record) {
      if (record.key().length == 0) {
        endBatch(record);
        return;
      }
      Part part = Part.decode(record.value());
      byte[] stored = open.get(record.key());
      Part before = stored == null ? null : Part.decode(stored);
      if (part.stopped && (before == null || !before.stopped)) {
        stopped.add(record.key());
      }
      open.put(record.key(), before == null ? record.value() : before.merge(part).encode());
    }

    private void endBatch(Record<byte[], byte[]> marker) {
      for (byte[] id : stopped) {
        Part session = Part.decode(open.delete(id));
        String key = new String(id, StandardCharsets.UTF_8) + ',' + new String(session.subscriber, StandardCharsets.UTF_8);
        context().forward(marker.withValue(Rows.line(key, session.records, session.seconds, session.bytes, session.charge)));
      }
      stopped.clear();
      context().forward(marker);
      context().commit();
    }
  }
}
