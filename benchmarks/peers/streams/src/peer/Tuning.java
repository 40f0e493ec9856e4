package peer;

import java.util.HashMap;
import java.util.Map;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.state.RocksDBConfigSetter;
import org.rocksdb.BlockBasedTableConfig;
import org.rocksdb.Cache;
import org.rocksdb.LRUCache;
import org.rocksdb.Options;

/** Settings for throughput. Nothing is compressed: on loopback, the cores are the limit. */
public final class Tuning implements RocksDBConfigSetter {
  private static final Map<String, Object> SENDING = Map.of("batch.size", 512 << 10, "linger.ms", 100, "buffer.memory", 64L << 20, "send.buffer.bytes", -1);
  private static final Map<String, Object> FETCHING =
      Map.of("max.poll.records", 10_000, "max.partition.fetch.bytes", 4 << 20, "receive.buffer.bytes", -1, "fetch.max.wait.ms", 100);

  private Cache blocks;

  static Map<String, Object> producer(String brokers) {
    Map<String, Object> config = new HashMap<>(SENDING);
    config.put("bootstrap.servers", brokers);
    return config;
  }

  static Map<String, Object> consumer(String brokers) {
    Map<String, Object> config = new HashMap<>(FETCHING);
    config.putAll(Map.of("bootstrap.servers", brokers, "isolation.level", "read_committed", "auto.offset.reset", "earliest"));
    return config;
  }

  static StreamsConfig streams(String brokers, String application) {
    Map<String, Object> config = new HashMap<>();
    config.put("bootstrap.servers", brokers);
    config.put("application.id", application);
    config.put("processing.guarantee", "exactly_once_v2");
    config.put("num.stream.threads", Job.PARTITIONS);
    config.put("state.dir", "state");
    config.put("default.key.serde", Serdes.ByteArraySerde.class);
    config.put("default.value.serde", Serdes.ByteArraySerde.class);
    config.put("rocksdb.config.setter", Tuning.class);
    // A commit flushes the caches, so they are rare. A marker asks for one, so no batch waits for the timer.
    config.put("commit.interval.ms", 30_000);
    config.put("producer.transaction.timeout.ms", 300_000);
    config.put("statestore.cache.max.bytes", 256L << 20);
    config.put("buffered.records.per.partition", 50_000);
    config.put("consumer.heartbeat.interval.ms", 200); // the first thread hears of the others sooner
    SENDING.forEach((key, value) -> config.put(StreamsConfig.producerPrefix(key), value));
    FETCHING.forEach((key, value) -> config.put(StreamsConfig.consumerPrefix(key), value));
    return new StreamsConfig(config);
  }

  @Override
  public void setConfig(String store, Options options, Map<String, Object> config) {
    // The table comes with a Bloom filter. Most lookups miss, so the memtables get one too.
    blocks = new LRUCache(128L << 20);
    options.setTableFormatConfig(((BlockBasedTableConfig) options.tableFormatConfig()).setBlockCache(blocks));
    options.setWriteBufferSize(64L << 20);
    options.setMemtablePrefixBloomSizeRatio(0.05);
    options.setMemtableWholeKeyFiltering(true);
  }

  @Override
  public void close(String store, Options options) {
    blocks.close();
  }
}
