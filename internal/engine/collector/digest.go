package collector

import (
	"bytes"
	"fmt"
	"io"
	"slices"

	"github.com/zeebo/xxh3"

	"example.com/weir/internal/engine/catalog"
)

// digest identifies the text written to it, and also some starts of that text.
type digest struct {
	cuts []int64 // the sizes of the starts that are still to come, rising
	// limit, unless it is 0, is where the text is taken to end.
	limit int64

	hash   xxh3.Hasher
	size   int64
	starts []start
	// firstLine is the size of the first line, without its end.
	firstLine int64
}

type start struct {
	catalog.Content
	wholeLines bool // it ends at a line's end
	next       byte // that follows it
}

func (d *digest) Write(p []byte) (int, error) {
	if end := len(p); d.firstLine == d.size {
		if i := bytes.IndexAny(p, "\r\n"); i >= 0 {
			end = i
		}
		d.firstLine += int64(end)
	}
	for rest := p; len(rest) > 0; {
		if last := len(d.starts) - 1; last >= 0 && d.starts[last].Size == d.size {
			s := &d.starts[last]
			s.next, s.wholeLines = rest[0], s.wholeLines || isNewline(rest[0])
		}
		n := len(rest)
		if len(d.cuts) > 0 {
			n = int(min(int64(n), d.cuts[0]-d.size))
		}
		_, _ = d.hash.Write(rest[:n]) // never fails
		d.size += int64(n)
		if len(d.cuts) > 0 && d.size == d.cuts[0] {
			d.starts = append(d.starts, start{Content: d.content(), wholeLines: n == 0 || isNewline(rest[n-1])})
			d.cuts = d.cuts[1:]
		}
		rest = rest[n:]
	}
	return len(p), nil
}

// startsWith needs a cut at the content's size.
func (d *digest) startsWith(c catalog.Content) bool {
	return slices.ContainsFunc(d.starts, func(s start) bool { return s.Content == c })
}

func isNewline(c byte) bool { return c == '\n' || c == '\r' }

func (d *digest) content() catalog.Content {
	return catalog.Content{Hash: fmt.Sprintf("%x", d.hash.Sum128().Bytes()), Size: d.size}
}

// identify returns the digest of a file's text, and of its starts of some sizes, which must rise.
func (c *Collector) identify(name string, startSizes ...int64) (*digest, error) {
	t, err := c.open(name)
	if err != nil {
		return nil, err
	}
	defer t.close()
	d := &digest{cuts: startSizes}
	_, err = io.Copy(d, t)
	return d, err
}
