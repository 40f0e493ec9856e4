package blob_test

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/storage/blob"
	"example.com/weir/internal/testkit/tabletest"
)

var format = codec.Format{Name: "a test's blob", Version: 2}

func TestStoredBytes(t *testing.T) {
	for name, c := range map[string]struct {
		layout blob.Layout
		want   map[string]string
	}{
		"versioned": {blob.Layout{Format: format}, map[string]string{"p\x00\x00\x00\x09": "\x02abc", "p\x00\x00\x00\x0a": "\x02d"}},
		"bare":      {blob.Layout{}, map[string]string{"p\x00\x00\x00\x09": "abc", "p\x00\x00\x00\x0a": "d"}},
		"decimal, S2": {
			blob.Layout{Format: format, Decimal: true, Compression: blob.S2},
			map[string]string{"p9": "\x02\x03\x08abc", "p10": "\x02\x01\x00d"},
		},
	} {
		c.layout.PieceBytes = 3
		stored := tabletest.Map{}
		next := c.layout.At([]byte("p")).Append(stored, 9, []byte("abcd"))
		same := maps.EqualFunc(stored, c.want, func(got []byte, want string) bool { return string(got) == want })
		if next != 11 || !same {
			t.Errorf("%s: stored %q up to piece %d, want %q up to 11", name, stored, next, c.want)
		}
	}
}

func TestABlobComesBackWholeAndLeavesNothing(t *testing.T) {
	const text = "the quick brown fox jumps"
	for _, compression := range []blob.Compression{nil, blob.S2, blob.Zstd} {
		for _, size := range []int{0, 1, 7, 8, 9, 16, len(text)} {
			layout := blob.Layout{Format: format, PieceBytes: 8, Compression: compression}
			b, stored, want := layout.At([]byte("p")), tabletest.Map{}, text[:size]
			pieces := b.Append(stored, 0, []byte(want))
			if counted := layout.Pieces(int64(size)); counted != pieces || len(stored) != pieces {
				t.Fatalf("%d bytes: Append says %d pieces, Pieces %d, and the table has %d", size, pieces, counted, len(stored))
			}
			var copied bytes.Buffer
			if err := b.Copy(&copied, stored, pieces); err != nil || copied.String() != want {
				t.Errorf("%T: copied %q, %v; want %q", compression, &copied, err, want)
			}
			reader := b.Open(stored, int64(size))
			for from := size; from >= 0; from-- {
				got, err := io.ReadAll(io.NewSectionReader(reader, int64(from), int64(size-from)))
				if err != nil || string(got) != want[from:] {
					t.Errorf("%T: read %q, %v; want %q", compression, got, err, want[from:])
				}
			}
			b.Delete(stored, 0, pieces)
			if len(stored) > 0 {
				t.Errorf("left %q", stored)
			}
		}
	}
}

func TestABadPieceIsAnError(t *testing.T) {
	layout := blob.Layout{Format: format, PieceBytes: 4, Compression: blob.Zstd}
	b := layout.At([]byte("p"))
	for name, spoil := range map[string]func(tabletest.Map){
		"missing": func(m tabletest.Map) { m.Delete(b.Key(1)) },
		"garbled": func(m tabletest.Map) { m.Put(b.Key(1), []byte("\x02garbage")) },
		"short":   func(m tabletest.Map) { b.Put(m, 1, []byte("e")) },
	} {
		stored := tabletest.Map{}
		b.Append(stored, 0, []byte("abcdefghij"))
		spoil(stored)
		if _, err := io.ReadAll(b.Open(stored, 10)); err == nil || !strings.Contains(err.Error(), "a test's blob is damaged") {
			t.Errorf("a %s piece: %v", name, err)
		}
	}
	if _, err := layout.Decode([]byte("\x03")); !errors.Is(err, codec.ErrNewer) {
		t.Errorf("a later release's piece: %v", err)
	}
}

func TestALargePieceIsCompressedOnlyIfThatPays(t *testing.T) {
	layout, noise := blob.Layout{Format: format, Compression: blob.S2}, make([]byte, 100_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for shrinks, piece := range map[bool][]byte{false: noise, true: bytes.Repeat([]byte("a row,"), 20_000)} {
		b, stored := layout.At([]byte("p")), tabletest.Map{}
		b.Put(stored, 0, piece)
		got, err := b.Get(stored, 0)
		if size := len(stored[string(b.Key(0))]); err != nil || !bytes.Equal(got, piece) || shrinks != (size < len(piece)) {
			t.Errorf("%d bytes are stored in %d, and give %d, %v", len(piece), size, len(got), err)
		}
	}
}
