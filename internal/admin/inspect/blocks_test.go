package inspect

import (
	"testing"

	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/testkit"
)

func TestTotalsReadOnlyTheBlocksThatAnActionConcerns(t *testing.T) {
	const batches = 10 * blockBatches
	p := newPast(t, 1, batches)
	r := p.reader(t)
	r.blocks = map[uint64]*block{}
	expect := func(read int64, mostReads int) {
		t.Helper()
		p.reads = 0
		totals, err := r.Totals()
		testkit.Must(t, err)
		testkit.Equal(t, "batches", totals.Batches, batches)
		testkit.Equal(t, "read", totals.Read, read)
		testkit.Must(t, testkit.Expect(p.reads <= mostReads, "that took %d reads", p.reads))
	}
	expect(0, 2*batches)
	expect(0, 5)

	for _, number := range []uint64{blockBatches - 1, blockBatches, batches} {
		b, err := r.Catalog.LoadBatch(number)
		testkit.Must(t, err)
		b.Counts.Read = 1
		r.Catalog.SaveBatch(p, b)
		r.Catalog.Note(p, catalog.Action{Of: []uint64{number}})
	}
	expect(3, 2*blockBatches+10)
}
