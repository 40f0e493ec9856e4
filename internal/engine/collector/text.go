package collector

import (
	"errors"
	"io"
	"io/fs"

	"github.com/zeebo/xxh3"

	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/connect/source/upload"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/formats/decompress"
	"example.com/weir/internal/formats/parse"
)

// text is a file's content, as package format reads it.
type text struct {
	*decompress.Text
	file   *source.File // nil for messages
	offset int64
}

// messages returns JSON Lines that come from a topic.
func messages(lines io.Reader) *text {
	return &text{Text: &decompress.Text{Reader: lines, Kind: "jsonl", Generated: true}}
}

func (c *Collector) open(name string) (*text, error) {
	collect := &c.Plan.Collect
	if collect.Topic != nil {
		if b := c.feed.batches[name]; b != nil && b.Whole {
			return messages(c.feed.reader.Text(b)), nil
		}
		return nil, fs.ErrNotExist
	}
	if c.readsTopic() && !upload.Is(name) {
		return c.openSpan(name)
	}
	file, err := c.openFile(name)
	if err != nil {
		return nil, err
	}
	content, err := decompress.Open(name, file, file.Size(), &collect.Format)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	if content.Kind == "" {
		content.Kind = parse.KindOf(rotationEnding.ReplaceAllString(withoutPacking(name), ""))
	}
	return &text{Text: content, file: file}, nil
}

func (t *text) close() {
	t.Close()
	if t.file != nil {
		_ = t.file.Close() // nothing was written
	}
}

// readBlock fills data with a block. Blocks must be read in order.
func (t *text) readBlock(f *catalog.File, block parse.Block, data []byte) error {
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
func (t *text) holdsAsIs(block parse.Block) bool {
	var hash xxh3.Hasher
	_, err := io.Copy(&hash, io.NewSectionReader(t.file, block.Offset, int64(block.Size)))
	return err == nil && hash.Sum64() == block.Hash
}
