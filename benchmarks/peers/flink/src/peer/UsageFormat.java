package peer;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.java.tuple.Tuple6;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.file.src.reader.SimpleStreamFormat;
import org.apache.flink.core.fs.FSDataInputStream;

/** Reads only the cells that the job needs. */
final class UsageFormat extends SimpleStreamFormat<Tuple6<Long, Long, String, Long, Long, Long>> {
  @Override
  public Reader<Tuple6<Long, Long, String, Long, Long, Long>> createReader(Configuration config, FSDataInputStream file) throws IOException {
    Rows rows = new Rows(file);
    return new Reader<>() {
      @Override
      public Tuple6<Long, Long, String, Long, Long, Long> read() throws IOException {
        if (!rows.next()) {
          return null;
        }
        String group = new String(rows.pair(1, 4), StandardCharsets.UTF_8);
        return Tuple6.of(rows.idHalf(0, 0), rows.idHalf(0, 1), group, rows.number(5), rows.number(6), rows.scaled(7));
      }

      @Override
      public void close() throws IOException {
        rows.close();
      }
    };
  }

  @Override
  public TypeInformation<Tuple6<Long, Long, String, Long, Long, Long>> getProducedType() {
    return Usage.RECORD;
  }
}
