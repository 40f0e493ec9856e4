package collect

import (
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/zeebo/xxh3"

	"example.com/weir/internal/format"
	"example.com/weir/internal/ledger"
	"example.com/weir/internal/source"
	"example.com/weir/internal/unpack"
)

// text is a file's content, as package format reads it.
type text struct {
	*unpack.Text
	file   *source.File // nil for messages
	offset int64
}

// messages returns JSON Lines that come from a topic.
func messages(lines io.Reader) *text {
	return &text{Text: &unpack.Text{Reader: lines, Kind: "jsonl", Generated: true}}
}

func (c *Collector) open(name string) (*text, error) {
	collect := &c.Plan.Collect
	if collect.Topic != nil {
		if b := c.feed.batches[name]; b != nil && b.Whole {
			return messages(c.feed.reader.Text(b)), nil
		}
		return nil, fs.ErrNotExist
	}
	if c.readsTopic() {
		return c.openSpan(name)
	}
	file, err := c.openFile(name)
	if err != nil {
		return nil, err
	}
	content, err := unpack.Open(name, file, file.Size(), &collect.Format)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &text{Text: content, file: file}, nil
}

func (t *text) close() {
	if t.Close(); t.file != nil {
		_ = t.file.Close() // nothing was written
	}
}

// readBlock fills data with a block. Blocks must be read in order.
func (t *text) readBlock(f *ledger.File, block format.Block, data []byte) error {
	if f.Direct {
		_, err := t.file.ReadAt(data, block.Offset)
		return err
	}
	if _, err := io.CopyN(io.Discard, t, block.Offset-t.offset); err != nil {
		return err
	}
	t.offset = block.Offset + int64(len(data))
	_, err := io.ReadFull(t, data)
	return err
}

// holdsAsIs reports whether a block of the text stands unchanged in the file.
func (t *text) holdsAsIs(block format.Block) bool {
	var hash xxh3.Hasher
	_, err := io.Copy(&hash, io.NewSectionReader(t.file, block.Offset, int64(block.Size)))
	return err == nil && hash.Sum64() == block.Hash
}

// digest identifies the text written to it, and also the start of that text.
type digest struct {
	hash  xxh3.Hasher
	size  int64
	start ledger.Content // set its Size beforehand
	// wholeLines is whether the start ends at a line's end.
	wholeLines bool
}

func (d *digest) Write(p []byte) (int, error) {
	cut := int(min(max(d.start.Size-d.size, 0), int64(len(p))))
	if cut > 0 {
		_, _ = d.hash.Write(p[:cut]) // never fails
		if d.size += int64(cut); d.size == d.start.Size {
			d.start, d.wholeLines = d.content(), isNewline(p[cut-1])
		}
	}
	if rest := p[cut:]; len(rest) > 0 {
		d.wholeLines = d.wholeLines || (d.size == d.start.Size && isNewline(rest[0]))
		_, _ = d.hash.Write(rest)
		d.size += int64(len(rest))
	}
	return len(p), nil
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
	d := &digest{start: ledger.Content{Size: startSize}}
	_, err = io.Copy(d, t)
	return d, err
}
