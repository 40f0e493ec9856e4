package rows

import (
	"errors"
	"testing"

	"example.com/weir/internal/storage/blob"
	"example.com/weir/internal/storage/txlog"
)

// pieceView has one piece under every key, unless it fails.
type pieceView struct {
	txlog.View
	err error
}

func (v pieceView) Close() {}

func (v pieceView) Get(dst, _ []byte) ([]byte, error) {
	if v.err != nil {
		return dst, v.err
	}
	return append(dst, "rows"...), nil
}

func TestAPieceWhoseReadFailedIsFetchedAgain(t *testing.T) {
	c := &cache{dir: t.TempDir()}
	defer c.clear()
	text := (&blob.Layout{PieceBytes: 4}).At([]byte("u"))
	for _, want := range []error{txlog.ErrLost, nil} {
		if err := c.fill(text, 1, func() (txlog.View, error) { return pieceView{err: want}, nil }); !errors.Is(err, want) {
			t.Fatalf("got %v, want %v", err, want)
		}
	}
	if piece, err := c.Get(nil, text.Key(0)); string(piece) != "rows" || err != nil {
		t.Errorf("got %q, %v", piece, err)
	}
}
