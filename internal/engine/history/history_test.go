package history

import (
	"bytes"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"example.com/weir/internal/storage/txlog"
	"example.com/weir/internal/storage/txlog/embedded"
	"example.com/weir/internal/testkit"
)

func TestStreamsReadBackAsTheyWereWritten(t *testing.T) {
	ctx, random := t.Context(), rand.NewChaCha8([32]byte{})
	log, err := embedded.Open(vfs.NewMem(), "log", embedded.Memory{})
	testkit.Must(t, err)
	defer func() { testkit.Must(t, log.Close()) }()
	table := Table{"history", 2}
	testkit.Must(t, log.Create(ctx, table.Partitions, txlog.Topic{Name: table.Name, Table: true}))

	// The sizes are around those of a short entry and of a piece, and half of the entries compress.
	var extent Extent
	var txn txlog.Txn
	var want [][]byte
	w := table.Writer(Stream{7, Rows, 3}, &extent)
	for i := range 3000 {
		entry := make([]byte, []int{0, 1, 127, 128, 300, entryPieceBytes * (i % 3)}[rand.New(random).IntN(5+i%50/49)])
		if i/500%2 == 0 {
			_, _ = random.Read(entry)
		}
		want = append(want, entry)
		w.Add(entry)
		if i%700 == 0 {
			w.Flush(&txn)
		}
	}
	w.Flush(&txn)
	text := bytes.Repeat([]byte("some input"), PieceBytes/4)
	input := table.Writer(Stream{7, Input, 0}, &extent)
	input.AddText(text)
	input.Flush(&txn)
	testkit.Must(t, log.Send(ctx, &txn))

	r := table.Reader(ctx, log)
	defer r.Close()
	var got [][]byte
	each := func(entry []byte) error {
		got = append(got, slices.Clone(entry))
		return nil
	}
	testkit.Must(t, r.Each(7, Rows, extent, each))
	testkit.Equal(t, "the entries are the same", slices.EqualFunc(got, want, bytes.Equal), true)
	kept, err := r.OpenText(Stream{7, Input, 0}, int64(len(text)))
	testkit.Must(t, err)
	read, err := io.ReadAll(kept)
	testkit.Must(t, err)
	testkit.Equal(t, "the text is the same", bytes.Equal(read, text), true)

	extent[Rows].Pieces[3]++
	testkit.Equal(t, "a missing piece is damage", r.Each(7, Rows, extent, each) != nil, true)
}
