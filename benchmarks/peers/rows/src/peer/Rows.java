package peer;

import java.io.Closeable;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.time.LocalDate;
import java.util.Arrays;

/**
 * Reads unquoted CSV in place, and types only the cells that are asked for. It trusts its
 * input, so that no peer pays for a general CSV library.
 */
public final class Rows implements Closeable {
  private static final int PLACES = 4;
  private static final int SCALE = 10_000;

  private final InputStream in;
  private final byte[] text = new byte[1 << 20];
  private final int[] starts = new int[16];
  private int position;
  private int limit;

  /** Skips the header. */
  public Rows(InputStream in) throws IOException {
    this.in = in;
    next();
  }

  public boolean next() throws IOException {
    do {
      int cell = 0;
      starts[0] = position;
      for (int i = position; i < limit; i++) {
        if (text[i] == ',') {
          starts[++cell] = i + 1;
        } else if (text[i] == '\n') {
          starts[cell + 1] = position = i + 1;
          return true;
        }
      }
    } while (fill());
    return false;
  }

  private boolean fill() throws IOException {
    System.arraycopy(text, position, text, 0, limit - position);
    limit -= position;
    position = 0;
    int read = in.read(text, limit, text.length - limit);
    if (read <= 0 && limit > 0) {
      throw new IOException("a line is cut short or too long");
    }
    limit += Math.max(read, 0);
    return read > 0;
  }

  private int end(int cell) {
    return starts[cell + 1] - 1;
  }

  public byte[] bytes(int cell) {
    return Arrays.copyOfRange(text, starts[cell], end(cell));
  }

  public boolean is(int cell, byte[] value) {
    return Arrays.equals(text, starts[cell], end(cell), value, 0, value.length);
  }

  /** Two cells with a comma between, which serves as a key and as the start of an output row. */
  public byte[] pair(int first, int second) {
    int head = starts[first + 1] - starts[first];
    int tail = end(second) - starts[second];
    byte[] pair = Arrays.copyOfRange(text, starts[first], starts[first] + head + tail);
    System.arraycopy(text, starts[second], pair, head, tail);
    return pair;
  }

  public long number(int cell) {
    return digits(starts[cell], end(cell));
  }

  /** A decimal with four places, in ten-thousandths. */
  public long scaled(int cell) {
    int point = end(cell) - PLACES - 1;
    if (text[point] != '.') {
      throw new NumberFormatException(new String(bytes(cell), StandardCharsets.UTF_8));
    }
    return digits(starts[cell], point) * SCALE + digits(point + 1, end(cell));
  }

  /** Half 0 or 1 of a 128-bit id in lower-case hexadecimal. */
  public long idHalf(int cell, int half) {
    long bits = 0;
    for (int i = starts[cell] + 16 * half, end = i + 16; i < end; i++) {
      bits = bits << 4 | (text[i] & 15) + 9 * (text[i] >> 6);
    }
    return bits;
  }

  /** A time such as 2025-03-01T10:20:30Z. */
  public long epochSeconds(int cell) {
    int at = starts[cell];
    long day = LocalDate.of((int) digits(at, at + 4), (int) digits(at + 5, at + 7), (int) digits(at + 8, at + 10)).toEpochDay();
    return day * 86_400 + digits(at + 11, at + 13) * 3600 + digits(at + 14, at + 16) * 60 + digits(at + 17, at + 19);
  }

  private long digits(int from, int to) {
    long value = 0;
    for (int i = from; i < to; i++) {
      value = value * 10 + text[i] - '0';
    }
    return value;
  }

  /** An output row, which has the same shape in every workload. */
  public static byte[] line(String key, long records, long seconds, long bytes, long charge) {
    String fraction = Long.toString(SCALE + charge % SCALE).substring(1);
    return (key + ',' + records + ',' + seconds + ',' + bytes + ',' + charge / SCALE + '.' + fraction + '\n').getBytes(StandardCharsets.UTF_8);
  }

  @Override
  public void close() throws IOException {
    in.close();
  }
}
