package inspect

import (
	"testing"

	"github.com/quagmt/udecimal"

	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/record/tally"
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

func TestWrittenAddsWholeBlocksBeforeABatch(t *testing.T) {
	p := newPast(t, 1, 3*blockBatches)
	r := p.reader(t)
	r.blocks = map[uint64]*block{}
	for _, number := range []uint64{1, 2*blockBatches - 1, 2 * blockBatches} {
		b, err := r.Catalog.LoadBatch(number)
		testkit.Must(t, err)
		b.TotalNames, b.Totals = []string{"n"}, []tally.Total{{Written: tally.Amount{Decimal: udecimal.One}}}
		b.After.Amounts = make([]tally.Amount, 1)
		r.Catalog.SaveBatch(p, b)
	}
	sum, through, err := r.Written(2*blockBatches+5, 0)
	testkit.Must(t, err)
	testkit.Equal(t, "through", through, 2*blockBatches-1)
	testkit.Equal(t, "written", sum[plan.Total{Field: "n"}].String(), "2")

	_, through, err = r.Written(2*blockBatches+5, 7)
	testkit.Must(t, err)
	testkit.Equal(t, "through, for one who knows of another correction", through, 0)
}
