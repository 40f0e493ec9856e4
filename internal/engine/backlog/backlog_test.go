package backlog

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"example.com/weir/internal/storage/txlog"
	"example.com/weir/internal/testkit/tabletest"
)

func commit(table tabletest.Map, save func(*txlog.Txn)) {
	var txn txlog.Txn
	save(&txn)
	for _, w := range txn.Writes {
		table.Put(w.Key, w.Value)
	}
}

// Records move at random through two stages of real queues, and the table must say how long those are.
func TestBacklogIsWhatWaits(t *testing.T) {
	for seed := range uint64(5) {
		random := rand.New(rand.NewPCG(seed, 0))
		table := tabletest.Map{}
		n := 1 + random.IntN(300)
		sent := make([]int64, n)
		inbox := make([]int64, n)
		later := make([]int64, n)
		tallies := make([]Tally, n)
		for range 100 {
			p := random.IntN(n)
			if records := random.Int64N(1000); random.IntN(2) == 0 {
				sent[p], inbox[p] = sent[p]+records, inbox[p]+records
				commit(table, func(txn *txlog.Txn) { SaveCollected(txn, "backlog", sent) })
			}
			taken := random.Int64N(inbox[p] + 1)
			takenLater := random.Int64N(later[p] + 1)
			kept := random.Int64N(taken + 1)
			inbox[p], later[p] = inbox[p]-taken, later[p]-takenLater
			later[random.IntN(n)] += kept
			tally := &tallies[p]
			tally.Inbox += taken
			tally.Forwarded += kept
			tally.Later += takenLater
			commit(table, func(txn *txlog.Txn) { tally.Save(txn, "backlog", p) })

			var want int64
			for _, waiting := range slices.Concat(inbox, later) {
				want += waiting
			}
			if b, err := Read(table, n); err != nil || b.Records != want || !slices.Equal(b.Lag, inbox) {
				t.Fatalf("seed %d: got %d %v, %v; want %d %v", seed, b.Records, b.Lag, err, want, inbox)
			}
		}
	}
}

func TestTallyOfAPartitionThatDoesNotExist(t *testing.T) {
	for _, partition := range []int{2, -1} {
		table := tabletest.Map{}
		commit(table, func(txn *txlog.Txn) { Tally{}.Save(txn, "backlog", partition) })
		if _, err := Read(table, 2); err == nil {
			t.Errorf("partition %d of 2 was accepted", partition)
		}
	}
}

func TestDesiredWorkers(t *testing.T) {
	for _, c := range []struct {
		records, perWorker int64
		want               int
	}{{0, 100, 1}, {100, 100, 1}, {101, 100, 2}, {400, 100, 4}, {1e12, 100, 4}, {5, math.MaxInt64, 1}} {
		if got := (Backlog{Records: c.records, Lag: make([]int64, 4)}).DesiredWorkers(c.perWorker); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestStepsFallAsRecordsMoveOn(t *testing.T) {
	inbox := Backlog{Records: 10, Lag: []int64{4, 6}}
	forwarded := Backlog{Records: 10, Lag: []int64{0, 6}}
	if got := [3]int64{inbox.Steps(1), inbox.Steps(2), forwarded.Steps(2)}; got != [3]int64{10, 20, 16} {
		t.Errorf("got %v", got)
	}
}

func TestHot(t *testing.T) {
	for _, c := range []struct {
		load  []int64
		hot   bool
		times float64
	}{
		{[]int64{10_000, 30_000, 10_000}, true, 3},
		{[]int64{0, 20_000}, true, 20_000},
		{[]int64{10_000, 19_000, 10_000}, false, 0},
		{[]int64{1, 9000, 1}, false, 0}, // too few to matter
		{[]int64{1e9}, false, 0},
		{[]int64{0, 0}, false, 0},
	} {
		if p, times, hot := (Backlog{Load: c.load}).Hot(); hot != c.hot || (hot && (p != 1 || times != c.times)) {
			t.Errorf("%v: got partition %d, %g times, %t", c.load, p, times, hot)
		}
	}
}
