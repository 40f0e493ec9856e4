package machine

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"example.com/weir/internal/storage/txlog"
	"example.com/weir/internal/testkit/tabletest"
)

// bench is one partition, with its store, its stream and a clock.
type bench struct {
	*testing.T
	table   *Table
	store   tabletest.Map
	rules   Rules
	round   Round
	random  *rand.Rand
	stream  []Command // that it has sent itself
	moved   []Job
	effects Effects
}

func newBench(t *testing.T, schedules ...Schedule) *bench {
	b := &bench{
		T: t, store: tabletest.Map{}, random: rand.New(rand.NewPCG(1, 1)),
		round: Round{Now: time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC), Observed: true, Schedules: schedules},
		rules: Rules{
			Queue: "q", Stream: "q", MaxAttempts: 3, Backoff: time.Second, MaxBackoff: time.Minute,
			KeepHistory: 7 * 24 * time.Hour, KeepBroken: 180 * 24 * time.Hour,
		},
	}
	b.crash()
	return b
}

func (b *bench) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func equal[T comparable](b *bench, what string, got, want T) {
	b.Helper()
	if got != want {
		b.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

// crash loses what was not committed.
func (b *bench) crash() {
	var err error
	b.table, err = Open(b.store, 0, b.rules, b.random)
	b.must(err)
	b.table.Begin(b.round)
}

func (b *bench) commit() {
	b.Helper()
	var txn txlog.Txn
	effects, err := b.table.Flush(&txn)
	b.must(err)
	written := map[string]bool{}
	for _, w := range txn.Writes {
		if written[string(w.Key)] {
			b.Fatalf("one commit writes %q twice", w.Key)
		}
		written[string(w.Key)] = true
		b.store.Put(w.Key, w.Value)
		if w.Value == nil {
			b.store.Delete(w.Key)
		}
	}
	for _, m := range txn.Messages {
		var c Command
		b.must(c.Unmarshal(m.Data))
		if m.Stream == b.rules.Stream {
			b.stream = append(b.stream, c)
		} else {
			b.moved = append(b.moved, c.Jobs...)
		}
	}
	b.effects.Turns = append(b.effects.Turns, effects.Turns...)
	b.effects.Events = append(b.effects.Events, effects.Events...)
	b.effects.Unneeded = append(b.effects.Unneeded, effects.Unneeded...)
	b.table.Begin(b.round)
}

// pass moves the clock, and runs a round that does what is then due.
func (b *bench) pass(d time.Duration) {
	b.round.Now = b.round.Now.Add(d)
	b.commit()
	for more := true; more; more = b.table.Rechecking {
		b.table.Advance()
		b.commit()
	}
}

func (b *bench) readStream() {
	for ; len(b.stream) > 0; b.stream = b.stream[1:] {
		b.table.Apply(&b.stream[0])
	}
	b.commit()
}

// ask sends a command and its answer through their wire formats.
func (b *bench) ask(c Command) (a Answer) {
	b.Helper()
	var sent Command
	b.must(sent.Unmarshal(c.Marshal()))
	b.commit()
	given := b.table.Apply(&sent)
	b.commit()
	b.must(a.Unmarshal(given.Marshal()))
	return a
}

func (b *bench) add(batch ...Job) {
	for i := range batch {
		b.must(Lock{}.Apply(&batch[i]))
	}
	b.ask(Command{Jobs: batch})
}

func (b *bench) act(f Filter, action Action) (changed int) {
	for {
		a := b.ask(Command{Filter: &f, Action: &action})
		changed, f.From = changed+a.Changed, a.Next
		if a.Next == (Position{}) {
			return changed
		}
	}
}

func (b *bench) list(f Filter, page int) (all []Job) {
	for {
		a := b.ask(Command{Filter: &f, Limit: page})
		all, f.From = append(all, a.Jobs...), a.Next
		if a.Next == (Position{}) {
			return all
		}
	}
}

// jobA returns the job with the id a, whole.
func (b *bench) jobA() Job {
	b.Helper()
	found := b.list(Filter{ID: "a"}, 2)
	equal(b, "jobs", len(found), 1)
	return found[0]
}

func (b *bench) lease(term time.Duration) *Attempt {
	defer b.commit()
	return b.table.Lease("w", term)
}

func (b *bench) settle(a *Attempt, outcome Outcome) (live bool) {
	defer b.commit()
	return b.table.Settle(Result{Token: a.Token, Outcome: outcome, Error: "because"})
}

// drain runs the jobs that can run now, one at a time, and returns their ids.
func (b *bench) drain() string {
	var ids []string
	for a := b.lease(0); a != nil; a = b.lease(0) {
		ids = append(ids, a.ID)
		b.settle(a, Succeeded)
	}
	return strings.Join(ids, " ")
}
