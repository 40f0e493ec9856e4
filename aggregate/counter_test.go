package aggregate

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/record"
	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/testkit/tabletest"
)

var march = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

// meterRun takes one key's readings through delta, batch by batch.
type meterRun struct {
	*testing.T
	spec     Spec
	store    tabletest.Map
	batches  uint64
	spilled  bool
	billed   []int64
	rejected []int64
}

// A row is the key, the time, the reading, and whether it ends the session.
func newMeterRun(t *testing.T, rules Rules) *meterRun {
	rules.Ends = 3
	rules.Joins = -1
	rules.Kept = []int{0, 1, 2, 3}
	rules.Remember = 30 * 24 * time.Hour
	values := []Call{{Function: "delta", Field: 2, Type: record.Int}}
	return &meterRun{T: t, store: tabletest.Map{}, spec: Spec{By: []int{0}, Time: 1, Values: values, Rules: &rules}}
}

func readingAt(second int, n int64) []record.Value {
	return []record.Value{integer(0), record.TimeValue(march.Add(time.Duration(second) * time.Second)), integer(n), {}}
}

// run starts again at every commit, as after a crash.
func (m *meterRun) run(clock time.Time, end Ending, rows ...[]record.Value) {
	m.Helper()
	m.batches++
	batch := Batch{
		Number:         m.batches,
		Clock:          clock,
		ChecksCounters: true,
		Outcome:        &Outcome{},
		AllowsLate:     func(*record.Chunk, int) bool { return false },
	}
	batch.Emit = func(row []record.Value, flaw error) error {
		m.billed = append(m.billed, row[len(row)-1].N)
		return flaw
	}
	batch.Reject = func(_ record.Origin, row []record.Value, _ error, _ bool) error {
		m.rejected = append(m.rejected, row[2].N)
		return nil
	}
	step, err := Open(m.spec, KeySpace{}, m.store, batch)
	for i := 0; err == nil && i < len(rows); i++ {
		err = addRows(step, rows[i:i+1], []record.Origin{{Line: int64(i)}})
		if err == nil && i%3000 == 2999 {
			step.Flush(m.store)
			step, err = Open(m.spec, KeySpace{}, m.store, batch)
		}
	}
	for key := range m.store {
		m.spilled = m.spilled || key[0] == table.StateSpill
	}
	for done := false; err == nil && !done; step.Flush(m.store) {
		done, err = step.Close(m.store, 100_000, end)
	}
	if err != nil {
		m.Fatal(err)
	}
}

func (m *meterRun) check(billed, rejected []int64) {
	m.Helper()
	if !slices.Equal(m.billed, billed) || !slices.Equal(m.rejected, rejected) {
		m.Errorf("billed %v and rejected %v, want %v and %v", m.billed, m.rejected, billed, rejected)
	}
}

func TestHotCounterIsSpilledAndThinnedWithNoChangeToItsRows(t *testing.T) {
	const readings, perHour = 20_000, 3600
	for _, timed := range []bool{true, false} {
		random := rand.New(rand.NewPCG(1, 0))
		var rows [][]record.Value
		var dips []int64
		hours := make([]int64, readings/perHour+1)
		total := int64(0)
		counter := int64(0)
		for second := range readings {
			growth := 10 + random.Int64N(100)
			switch second % 1777 {
			case 1776:
				counter = 0
			case 1000:
				rows = append(rows, readingAt(second, counter-1))
				dips = append(dips, counter-1)
				continue
			}
			counter, total = counter+growth, total+growth
			hours[second/perHour] += growth
			rows = append(rows, readingAt(second, counter))
		}

		m := newMeterRun(t, Rules{})
		want := []int64{total}
		if timed {
			m.spec.Rules.Window = &Window{Length: time.Hour, Zone: time.UTC}
			want = hours
			random.Shuffle(len(rows), func(a, b int) { rows[a], rows[b] = rows[b], rows[a] })
		} else {
			m.spec.Time = -1
		}
		m.run(march, Ending{RecordTime: march.Add(2 * time.Hour)}, rows...)
		stored := 0
		for _, value := range m.store {
			stored += len(value)
		}
		if !m.spilled || stored > 30_000 {
			t.Errorf("spilled is %v, and %d bytes are stored; want a spill, and far less than the readings",
				m.spilled, stored)
		}
		m.run(march, Ending{Flush: true})
		m.check(want, dips)
	}
}

func TestStragglerMustFitWhereReadingsWereThinned(t *testing.T) {
	m := newMeterRun(t, Rules{})
	var rows [][]record.Value
	for i := range 1000 {
		rows = append(rows, readingAt(10*i, int64(100+i)))
	}
	m.run(march, Ending{}, rows...)
	// The first fits. The second might be a reset, from a reading that is gone. The third is one, from 1090.
	m.run(march, Ending{Flush: true}, readingAt(2005, 300), readingAt(3005, 5), readingAt(9905, 7))
	m.check([]int64{1090 + 1099}, []int64{5})
}

// storeReleased stores a key as version 1 left it: with nothing open, a reading of 1000, and a timer to forget it by.
func (m *meterRun) storeReleased(closed time.Time) {
	key := record.AppendKey(nil, []record.Value{integer(0)}, []int{0})
	data := []byte{1}
	for _, at := range []time.Time{{}, closed, march, {}, {}, march} { // arrived, closed, touched and the timers
		data = appendTime(data, at)
	}
	billed := reading{stamp{time: march, rank: 1}, integer(1000)}
	m.store.Put(KeySpace{}.entryKey(key), codec.AppendInt(billed.append(codec.AppendInt(data, 1)), 0))
	set := timers{}
	set.add(forgetTimer, march, key)
	set.flush(m.store)
}

func TestCountersOfVersion1(t *testing.T) {
	t.Run("one that a timeout cut outlasts its timer", func(t *testing.T) {
		m := newMeterRun(t, Rules{})
		later := march.AddDate(0, 0, 32)
		m.storeReleased(time.Time{})
		m.run(later, Ending{})
		m.run(later, Ending{Flush: true}, readingAt(32*86400, 1010))
		m.check([]int64{10}, nil)
	})
	t.Run("one that when closed starts from 0", func(t *testing.T) {
		m := newMeterRun(t, Rules{Idle: time.Hour})
		m.storeReleased(march)
		m.run(march, Ending{Flush: true}, readingAt(86400, 1010))
		m.check([]int64{1010}, nil)
	})
	t.Run("one that idle may have cut goes on", func(t *testing.T) {
		m := newMeterRun(t, Rules{Idle: time.Hour})
		m.storeReleased(march)
		m.run(march, Ending{RecordTime: march.Add(2 * time.Hour)})
		m.run(march, Ending{Flush: true}, readingAt(86400, 1010))
		m.check([]int64{10}, nil)
	})
}

func TestAStragglerThatShowsUnbilledGrowthIsRejected(t *testing.T) {
	// The readings are 10 seconds apart, from second 0, and the counter wraps at 1000.
	for _, c := range []struct {
		what      string
		billed    []int64
		second    int
		straggler int64
		owed      bool
	}{
		{"on a rise", []int64{100, 300}, 5, 200, false},
		{"above the last reading", []int64{100, 300}, 5, 900, true},
		{"on a rise before a reset", []int64{100, 300, 20}, 5, 200, false},
		{"above the peak before a reset", []int64{100, 300, 20}, 15, 350, true},
		{"the same, though the counter has passed it since", []int64{100, 300, 20, 400}, 15, 350, true},
		{"that shows a reset to be a wrap", []int64{400, 100}, 5, 900, true},
		{"the peak again", []int64{300, 20}, 5, 300, false},
		{"just after a reset", []int64{300, 20}, 5, 10, false},
		{"on the way to a wrap", []int64{800, 100}, 5, 900, false},
		{"below a later peak, and above its own", []int64{10, 100, 20, 400, 30}, 5, 300, true},
		{"before more resets than are kept", []int64{400, 1, 9, 1, 9, 1, 9, 1, 9, 1}, -5, 500, true},
	} {
		t.Run(c.what, func(t *testing.T) {
			m := newMeterRun(t, Rules{EmitLate: true})
			m.spec.Values[0].Parameter = integer(1000)
			var rows [][]record.Value
			for i, n := range c.billed {
				rows = append(rows, readingAt(10*i, n))
			}
			m.run(march, Ending{Flush: true}, rows...)
			m.billed = nil
			m.run(march, Ending{Flush: true}, readingAt(c.second, c.straggler))
			if c.owed {
				m.check(nil, []int64{c.straggler})
			} else {
				m.check([]int64{0}, nil)
			}
		})
	}
}
