package collector

import (
	"bytes"
	"fmt"
	"io"
	"slices"

	"github.com/zeebo/xxh3"

	"example.com/weir/internal/connect/source"
)

// digest identifies the text written to it, and also some starts of that text.
type digest struct {
	prefixSizes []int64 // the sizes of the starts that are still to come, rising
	// limit, unless it is 0, is where the text is taken to end.
	limit int64

	hash     xxh3.Hasher
	size     int64
	prefixes []prefix
	// firstLine is the size of the first line, without its end.
	firstLine int64
}

type prefix struct {
	source.Content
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
		if last := len(d.prefixes) - 1; last >= 0 && d.prefixes[last].Size == d.size {
			s := &d.prefixes[last]
			s.next, s.wholeLines = rest[0], s.wholeLines || isNewline(rest[0])
		}
		n := len(rest)
		if len(d.prefixSizes) > 0 {
			n = int(min(int64(n), d.prefixSizes[0]-d.size))
		}
		_, _ = d.hash.Write(rest[:n]) // never fails
		d.size += int64(n)
		if len(d.prefixSizes) > 0 && d.size == d.prefixSizes[0] {
			d.prefixes = append(d.prefixes, prefix{Content: d.content(), wholeLines: n == 0 || isNewline(rest[n-1])})
			d.prefixSizes = d.prefixSizes[1:]
		}
		rest = rest[n:]
	}
	return len(p), nil
}

// startsWith needs a cut at the content's size.
func (d *digest) startsWith(c source.Content) bool {
	return slices.ContainsFunc(d.prefixes, func(s prefix) bool { return s.Content == c })
}

func isNewline(c byte) bool { return c == '\n' || c == '\r' }

func (d *digest) content() source.Content {
	return source.Content{Hash: fmt.Sprintf("%x", d.hash.Sum128().Bytes()), Size: d.size}
}

// identify returns the digest of a file's text, and of its starts of some sizes, which must rise.
func (c *Collector) identify(name string, startSizes ...int64) (*digest, error) {
	t, err := c.open(name)
	if err != nil {
		return nil, err
	}
	defer t.close()
	d := &digest{prefixSizes: startSizes}
	_, err = io.Copy(d, t)
	return d, err
}
