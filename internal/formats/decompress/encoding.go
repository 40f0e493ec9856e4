package decompress

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var replacement = []byte("\uFFFD")

// decode makes the text UTF-8. A byte order mark overrides the given encoding, and that one which XML declares.
func (t *Text) decode(given encoding.Encoding) error {
	text := bufio.NewReader(t.Reader)
	if t.Kind == "xml" && given == nil {
		var err error
		if given, err = declaredEncoding(text); err != nil {
			return err
		}
	}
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

var xmlDeclaration = regexp.MustCompile(`^\s*<\?xml\s[^>]*?encoding\s*=\s*["']([^"']*)["']`)

// declaredEncoding returns the encoding that an XML file names at its start, or nil for UTF-8.
func declaredEncoding(text *bufio.Reader) (encoding.Encoding, error) {
	const longestDeclaration = 256
	start, err := text.Peek(longestDeclaration)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	m := xmlDeclaration.FindSubmatch(start)
	// What could be read as ASCII is not UTF-16, though programs that write to a string first say so.
	if m == nil || bytes.HasPrefix(bytes.ToLower(m[1]), []byte("utf")) {
		return nil, nil
	}
	declared, err := htmlindex.Get(string(m[1]))
	if err != nil || declared == encoding.Replacement {
		return nil, fmt.Errorf("the file declares the unknown encoding %q; set collect.encoding", m[1])
	}
	return declared, nil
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
