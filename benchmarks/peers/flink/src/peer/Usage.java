package peer;

import java.io.File;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichFilterFunction;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.api.java.tuple.Tuple6;
import org.apache.flink.connector.file.sink.FileSink;
import org.apache.flink.connector.file.src.FileSource;
import org.apache.flink.core.fs.Path;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.streaming.api.functions.sink.filesystem.bucketassigners.BasePathBucketAssigner;
import org.apache.flink.util.Collector;

/**
 * Dedup by record id, then totals by subscriber and service. Both modes read the files: the file
 * source is exactly-once by itself, so a broker in front would only add work.
 */
final class Usage {
  /** The two halves of the id, the group, seconds, bytes and charge. Tuples have the fastest built-in serializer. */
  static final TypeInformation<Tuple6<Long, Long, String, Long, Long, Long>> RECORD =
      Types.TUPLE(Types.LONG, Types.LONG, Types.STRING, Types.LONG, Types.LONG, Types.LONG);

  private static final TypeInformation<long[]> SUMS = TypeInformation.of(long[].class);

  static void build(StreamExecutionEnvironment env, File in, File out) {
    env.fromSource(FileSource.forRecordStreamFormat(new UsageFormat(), Path.fromLocalFile(in)).build(), WatermarkStrategy.noWatermarks(), "files")
        .keyBy(record -> Tuple2.of(record.f0, record.f1), Types.<Tuple2<Long, Long>>TUPLE(Types.LONG, Types.LONG))
        .filter(new FirstOnly())
        .transform("combine", Types.<Tuple2<String, long[]>>TUPLE(Types.STRING, SUMS), new Combiner())
        .keyBy(part -> part.f0, Types.STRING)
        .process(new Totals())
        .sinkTo(FileSink.forBulkFormat(Path.fromLocalFile(out), CsvWriter::new).withBucketAssigner(new BasePathBucketAssigner<>()).build());
  }

  private static final class FirstOnly extends RichFilterFunction<Tuple6<Long, Long, String, Long, Long, Long>> {
    private transient ValueState<Boolean> seen;

    @Override
    public void open(OpenContext context) {
      seen = getRuntimeContext().getState(new ValueStateDescriptor<>("seen", Types.BOOLEAN));
    }

    @Override
    public boolean filter(Tuple6<Long, Long, String, Long, Long, Long> record) throws Exception {
      if (seen.value() != null) {
        return false;
      }
      seen.update(true);
      return true;
    }
  }

  /** Writes each group once, when the input ends. */
  private static final class Totals extends KeyedProcessFunction<String, Tuple2<String, long[]>, byte[]> {
    private transient ValueState<long[]> totals;

    @Override
    public void open(OpenContext context) {
      totals = getRuntimeContext().getState(new ValueStateDescriptor<>("totals", SUMS));
    }

    @Override
    public void processElement(Tuple2<String, long[]> part, Context context, Collector<byte[]> out) throws Exception {
      long[] sums = totals.value();
      if (sums == null) {
        sums = new long[part.f1.length];
        context.timerService().registerEventTimeTimer(Long.MAX_VALUE);
      }
      for (int i = 0; i < sums.length; i++) {
        sums[i] = Math.addExact(sums[i], part.f1[i]);
      }
      totals.update(sums);
    }

    @Override
    public void onTimer(long time, OnTimerContext context, Collector<byte[]> out) throws Exception {
      long[] sums = totals.value();
      out.collect(Rows.line(context.getCurrentKey(), sums[0], sums[1], sums[2], sums[3]));
    }
  }
}
