package collect

import (
	"bytes"
	"fmt"
	"io"

	"github.com/zeebo/xxh3"

	"example.com/weir/internal/ledger"
)

// digest identifies the text written to it, and also some starts of that text.
type digest struct {
	cuts []int64 // the sizes of the starts that are still to come, rising

	hash   xxh3.Hasher
	size   int64
	starts []start
	// firstLine is the size of the first line, without its end.
	firstLine int64
}

type start struct {
	ledger.Content
	wholeLines bool // it ends at a line's end
}

func (d *digest) Write(p []byte) (int, error) {
	if end := len(p); d.firstLine == d.size {
		if i := bytes.IndexAny(p, "\r\n"); i >= 0 {
			end = i
		}
		d.firstLine += int64(end)
	}
	for rest := p; len(rest) > 0; {
		if last := len(d.starts) - 1; last >= 0 && d.starts[last].Size == d.size && isNewline(rest[0]) {
			d.starts[last].wholeLines = true
		}
		n := len(rest)
		if len(d.cuts) > 0 {
			n = int(min(int64(n), d.cuts[0]-d.size))
		}
		_, _ = d.hash.Write(rest[:n]) // never fails
		if d.size += int64(n); len(d.cuts) > 0 && d.size == d.cuts[0] {
			d.starts, d.cuts = append(d.starts, start{d.content(), n == 0 || isNewline(rest[n-1])}), d.cuts[1:]
		}
		rest = rest[n:]
	}
	return len(p), nil
}

// startsWith is for a digest with one cut.
func (d *digest) startsWith(c ledger.Content) bool {
	return len(d.starts) > 0 && d.starts[0].Content == c
}

func isNewline(c byte) bool { return c == '\n' || c == '\r' }

func (d *digest) content() ledger.Content {
	return ledger.Content{Hash: fmt.Sprintf("%x", d.hash.Sum128().Bytes()), Size: d.size}
}

// identify returns the digest of a file's text, and of its first startSize bytes.
func (c *Collector) identify(name string, startSize int64) (*digest, error) {
	t, err := c.open(name)
	if err != nil {
		return nil, err
	}
	defer t.close()
	d := &digest{cuts: []int64{startSize}}
	_, err = io.Copy(d, t)
	return d, err
}
