package collect

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/zeebo/xxh3"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"example.com/weir/internal/extension"
	"example.com/weir/internal/format"
	"example.com/weir/internal/ledger"
)

// text is a file's content as UTF-8.
type text struct {
	io.Reader
	file   io.ReaderAt // its bytes, unless they are sure to differ from the text
	close  func()
	offset int64
}

func uncompressedName(name string) (_ string, compressed bool) {
	if ext := path.Ext(name); strings.EqualFold(ext, ".gz") {
		return strings.TrimSuffix(name, ext), true
	}
	return name, false
}

func (c *Collector) open(name string) (*text, error) {
	collect := &c.Plan.Collect
	if collect.Topic != nil {
		if b := c.feed.batches[name]; b != nil && b.Whole {
			return &text{Reader: c.feed.reader.Text(b), close: func() {}}, nil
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
	t := &text{Reader: bufio.NewReaderSize(file, 64<<10), close: func() { _ = file.Close() }} // nothing was written
	_, compressed := uncompressedName(name)
	if compressed {
		if t.Reader, err = gzip.NewReader(t.Reader); err != nil {
			return nil, errors.Join(describeRead(err), file.Close())
		}
	}
	if convert := extension.Formats.Get(collect.Kind); convert != nil {
		return t.converted(convert), nil
	}
	if !compressed && collect.Encoding == nil {
		t.file = file
	}
	t.Reader = transform.NewReader(t.Reader, unicode.BOMOverride(cmp.Or(collect.Encoding, encoding.Nop).NewDecoder()))
	return t, nil
}

// converted returns the JSON Lines that a registered format makes of a file.
func (t *text) converted(convert extension.Format) *text {
	lines, w := io.Pipe()
	go func() {
		err := extension.Guard(func() error { return convert(t, w) })
		if err != nil { // in words, so that an EOF is not taken for the end
			err = errors.New(err.Error())
		}
		_ = w.CloseWithError(err) // never fails
	}()
	return &text{Reader: lines, close: func() {
		_ = lines.Close() // never fails
		t.close()
	}}
}

func describeRead(err error) error {
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return errors.New("the gzip file is truncated; it is tried again in every batch until it is whole")
	case errors.Is(err, gzip.ErrHeader):
		return errors.New("the name ends in .gz, but this is not gzip, or other data follows the gzip")
	}
	return err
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
