package peer;

import java.util.HashMap;
import java.util.Map;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.api.java.tuple.Tuple6;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;

/**
 * Adds records up before the shuffle, as Flink SQL's local aggregation does. It empties itself
 * ahead of each checkpoint's barrier, so it needs no state to be exactly-once.
 */
final class Combiner extends AbstractStreamOperator<Tuple2<String, long[]>>
    implements OneInputStreamOperator<Tuple6<Long, Long, String, Long, Long, Long>, Tuple2<String, long[]>> {
  private static final int MOST_GROUPS = 1_000_000;

  private transient Map<String, long[]> groups;

  @Override
  public void open() {
    groups = new HashMap<>(2 * MOST_GROUPS);
  }

  @Override
  public void processElement(StreamRecord<Tuple6<Long, Long, String, Long, Long, Long>> element) {
    var record = element.getValue();
    long[] sums = groups.computeIfAbsent(record.f2, group -> new long[4]);
    sums[0]++;
    sums[1] = Math.addExact(sums[1], record.f3);
    sums[2] = Math.addExact(sums[2], record.f4);
    sums[3] = Math.addExact(sums[3], record.f5);
    if (groups.size() == MOST_GROUPS) {
      flush();
    }
  }

  @Override
  public void prepareSnapshotPreBarrier(long checkpoint) {
    flush();
  }

  /** The only watermark is the one that ends the input. */
  @Override
  public void processWatermark(Watermark mark) throws Exception {
    flush();
    super.processWatermark(mark);
  }

  private void flush() {
    StreamRecord<Tuple2<String, long[]>> reused = new StreamRecord<>(new Tuple2<>());
    groups.forEach((group, sums) -> {
      reused.getValue().setFields(group, sums);
      output.collect(reused);
    });
    groups.clear();
  }
}
