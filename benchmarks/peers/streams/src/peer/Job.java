package peer;

import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.StoreBuilder;
import org.apache.kafka.streams.state.Stores;

/**
 * A workload. Kafka Streams has no batches, so a marker on every partition ends each one. A job
 * passes a marker on after the rows that it closes.
 */
interface Job {
  /** One task of each stage for each core. More would only add stores and smaller requests. */
  int PARTITIONS = Runtime.getRuntime().availableProcessors();

  /** A marker's key and value. */
  byte[] MARKER = {};

  String header();

  ProducerRecord<byte[], byte[]> encode(String topic, Rows row);

  /** Returns a stream whose values are output lines and markers. */
  KStream<byte[], byte[]> build(StreamsBuilder builder, KStream<byte[], byte[]> input);

  /** A RocksDB store with a changelog. */
  static StoreBuilder<KeyValueStore<byte[], byte[]>> store(String name) {
    return Stores.keyValueStoreBuilder(Stores.persistentKeyValueStore(name), Serdes.ByteArray(), Serdes.ByteArray());
  }
}
