package collector

import (
	"bytes"
	"slices"

	"github.com/zeebo/xxh3"

	"example.com/weir/internal/connect/source"
)

// digest identifies the text that is written to it, and also some prefixes of that text.
// A prefix that has a known file's Content shows that the text is that file, grown.
type digest struct {
	// prefixSizes has those of the prefixes that are still to come, rising.
	prefixSizes []int64
	// limit, unless it is 0, is where the text is taken to end.
	limit int64

	hash     xxh3.Hasher
	size     int64
	prefixes []prefix
	// firstLine is the size of the first line, without its end.
	firstLine int64
}

// prefix is the start of a text.
type prefix struct {
	source.Content
	WholeLines bool `json:"whole_lines,omitempty"` // it ends at a line's end
	Next       byte `json:"next,omitempty"`        // that follows it
}

func (d *digest) Write(p []byte) (int, error) {
	if inFirstLine := d.firstLine == d.size; inFirstLine {
		end := bytes.IndexAny(p, "\r\n")
		if end < 0 {
			end = len(p)
		}
		d.firstLine += int64(end)
	}
	for rest := p; len(rest) > 0; {
		if last := len(d.prefixes) - 1; last >= 0 && d.prefixes[last].Size == d.size {
			ended := &d.prefixes[last]
			ended.Next = rest[0]
			ended.WholeLines = ended.WholeLines || isNewline(rest[0])
		}
		n := len(rest)
		if len(d.prefixSizes) > 0 {
			n = int(min(int64(n), d.prefixSizes[0]-d.size))
		}
		_, _ = d.hash.Write(rest[:n]) // never fails
		d.size += int64(n)
		if len(d.prefixSizes) > 0 && d.size == d.prefixSizes[0] {
			d.prefixes = append(d.prefixes, prefix{Content: d.content(), WholeLines: n == 0 || isNewline(rest[n-1])})
			d.prefixSizes = d.prefixSizes[1:]
		}
		rest = rest[n:]
	}
	return len(p), nil
}

func isNewline(c byte) bool { return c == '\n' || c == '\r' }

// content identifies all that has been written.
func (d *digest) content() source.Content { return source.NewContent(&d.hash, d.size) }

// startsWith reports whether the text starts with another, whose size must have been among prefixSizes.
func (d *digest) startsWith(other source.Content) bool {
	return slices.ContainsFunc(d.prefixes, func(p prefix) bool { return p.Content == other })
}
