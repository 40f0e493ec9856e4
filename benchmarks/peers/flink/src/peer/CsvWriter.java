package peer;

import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import org.apache.flink.api.common.serialization.BulkWriter;

/** Buffers an output file, and gives it the header that Flink's row format cannot. */
final class CsvWriter implements BulkWriter<byte[]> {
  private final OutputStream out;

  CsvWriter(OutputStream file) throws IOException {
    out = new BufferedOutputStream(file, 1 << 16);
    out.write("subscriber,service,records,seconds,bytes,charge\n".getBytes(StandardCharsets.UTF_8));
  }

  @Override
  public void addElement(byte[] line) throws IOException {
    out.write(line);
  }

  @Override
  public void flush() throws IOException {
    out.flush();
  }

  @Override
  public void finish() throws IOException {
    flush();
  }
}
