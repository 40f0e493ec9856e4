package decompress

import (
	"bytes"
	"errors"
	"io"
)

// holeSkipper drops the zero bytes that a text starts with. When a log is copied and
// emptied, its writer may go on at the old offset, which leaves such a hole.
type holeSkipper struct {
	io.Reader
	inHole, passed bool
}

func (h *holeSkipper) Read(p []byte) (int, error) {
	if h.passed || len(p) == 0 {
		return h.Reader.Read(p)
	}
	for {
		n, err := h.Reader.Read(p)
		text := bytes.TrimLeft(p[:n], "\x00")
		h.inHole = h.inHole || len(text) < n
		switch {
		case len(text) > 0:
			h.passed = true
			return copy(p, text), err
		case h.inHole && errors.Is(err, io.EOF):
			return 0, errors.New("the file holds nothing but zero bytes, so it is damaged or not yet written; " +
				"it is tried again in every batch")
		case err != nil:
			return 0, err
		}
	}
}
