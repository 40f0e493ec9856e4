package decompress

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var replacement = []byte("\uFFFD")

// decode makes the text UTF-8. A byte order mark overrides the given encoding.
func (t *Text) decode(given encoding.Encoding) error {
	text := bufio.NewReader(t.Reader)
	start, err := text.Peek(3)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	decoder := unicode.BOMOverride(cmp.Or(given, encoding.Nop).NewDecoder())
	isUTF16 := bytes.HasPrefix(start, []byte("\xff\xfe")) || bytes.HasPrefix(start, []byte("\xfe\xff"))
	t.Decoded = isUTF16 || (given != nil && string(start) != "\uFEFF")
	if t.Decoded {
		decoder, t.AsIs = strict{decoder}, false
	}
	t.Reader = &holeSkipper{Reader: transform.NewReader(text, decoder)}
	return nil
}

// strict writes a byte that is not UTF-8 where a decoder would hide invalid input
// behind U+FFFD, so that the record around it is rejected.
type strict struct{ transform.Transformer }

func (s strict) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	written, read, err = s.Transformer.Transform(dst, src, atEOF)
	if bytes.Contains(dst[:written], replacement) {
		written = copy(dst, bytes.ReplaceAll(dst[:written], replacement, []byte{0xff}))
	}
	return written, read, err
}
