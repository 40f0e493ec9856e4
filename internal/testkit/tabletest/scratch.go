package tabletest

import (
	"bytes"
	"io/fs"
)

// Scratch is a scratch file in memory.
type Scratch struct {
	Data   []byte
	Closed bool
}

// Write implements io.Writer.
func (s *Scratch) Write(p []byte) (int, error) {
	if s.Closed {
		return 0, fs.ErrClosed
	}
	s.Data = append(s.Data, p...)
	return len(p), nil
}

// ReadAt implements io.ReaderAt.
func (s *Scratch) ReadAt(p []byte, offset int64) (int, error) {
	if s.Closed {
		return 0, fs.ErrClosed
	}
	return bytes.NewReader(s.Data).ReadAt(p, offset)
}

// Close implements io.Closer.
func (s *Scratch) Close() error {
	s.Data, s.Closed = nil, true
	return nil
}
