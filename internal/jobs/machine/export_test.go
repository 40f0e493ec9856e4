package machine

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/testkit/tabletest"
)

// exported returns the partitions that some others are exported to. Large messages get a new name.
func (b *bench) exported(from []tabletest.Map, partitions int) []tabletest.Map {
	b.Helper()
	to := make([]tabletest.Map, partitions)
	for i := range to {
		to[i] = tabletest.Map{}
	}
	e := Export{
		To: Address{Partitions: partitions}, Schedules: b.round.Schedules,
		LogHome:    func(key []byte, partitions int) int { return int(key[1]) % partitions },
		CarryLarge: func(l Large) (Large, error) { return Large{"new " + l.Name, l.Bytes, l.Hash}, nil },
		Put: func(partition int, key, value []byte) error {
			to[partition].Put(key, value)
			return nil
		},
	}
	for _, store := range from {
		e.From = append(e.From, store)
	}
	jobs, err := e.Run()
	b.must(err)
	for partition, store := range to {
		b.must(CheckExported(store, jobs[partition]))
	}
	return to
}

// roundTrip takes the bench's partition through two other counts, and back to one.
func (b *bench) roundTrip() {
	b.Helper()
	b.commit()
	stores := []tabletest.Map{b.store}
	for _, partitions := range []int{2 + b.random.IntN(5), 2 + b.random.IntN(5), 1} {
		stores = b.exported(stores, partitions)
	}
	b.store = stores[0]
	b.crash()
}

// split returns a bench for each partition that the bench's own is exported to.
func (b *bench) split(partitions int) (parts []*bench) {
	to := Address{Partitions: partitions}
	for partition, store := range b.exported([]tabletest.Map{b.store}, partitions) {
		part := &bench{T: b.T, store: store, rules: b.rules, round: b.round, random: b.random}
		part.round.Schedules = slices.DeleteFunc(slices.Clone(b.round.Schedules), func(s Schedule) bool {
			return to.Of(&s.Job) != partition
		})
		part.crash()
		parts = append(parts, part)
	}
	return parts
}

func TestATableThatIsExportedAgainAndAgainAgreesWithTheReference(t *testing.T) {
	for seed := range uint64(10) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			d := &duel{bench: newBench(t), reference: reference{jobs: map[string]plain{}}}
			d.random = rand.New(rand.NewPCG(seed, seed))
			for range 80 {
				for range d.random.IntN(12) {
					d.step()
				}
				before, counts := d.list(Filter{}, 100), d.table.Count()
				d.roundTrip()
				for i, j := range d.list(Filter{}, 100) {
					before[i].at.generation = 0
					equal(d.bench, "a job", fmt.Sprintf("%+v", j), fmt.Sprintf("%+v", before[i]))
				}
				equal(d.bench, "the counts", d.table.Count(), counts)
				d.pass(time.Duration(d.random.IntN(3)) * time.Second)
				d.advance(d.round.Now)
				d.compare()
			}
		})
	}
}

// runOut gives the results of some attempts, and runs all that waits. It adds each key's ids to ran, in order.
func (b *bench) runOut(tokens []uint64, ran map[string][]string) {
	for _, token := range tokens {
		b.table.Settle(Result{Token: token, Outcome: Returned})
	}
	for range 3 {
		b.pass(time.Hour)
		for a := b.lease(0); a != nil; a = b.lease(0) {
			ran[a.Key] = append(ran[a.Key], a.ID)
			b.settle(a, Succeeded)
		}
	}
	slices.Sort(ran[""]) // which have no order
}

func TestTheNewPartitionsRunEachKeysJobsAsTheOldOneWouldHave(t *testing.T) {
	for seed := range uint64(30) {
		d := &duel{bench: newBench(t), reference: reference{jobs: map[string]plain{}}}
		d.random = rand.New(rand.NewPCG(seed, 2))
		for range 20 {
			for range 8 {
				d.step()
			}
			d.pass(time.Second)
			d.advance(d.round.Now)
		}
		parts := d.split(5)
		want, got := map[string][]string{}, map[string][]string{}
		var counts Counts
		for _, j := range d.list(Filter{}, 100) {
			home := parts[Address{Partitions: 5}.Of(&j)]
			equal(d.bench, "whether "+j.ID+" is added again", home.table.Enqueue(&Job{ID: j.ID, Key: j.Key}), false)
		}
		for _, part := range parts {
			part.runOut(d.tokens, got)
			counts.Add(part.table.Count())
		}
		d.runOut(d.tokens, want)
		equal(d.bench, fmt.Sprint("what ran, with seed ", seed), fmt.Sprint(got), fmt.Sprint(want))
		equal(d.bench, "the counts", counts, d.table.Count())
	}
}

func TestALockGroupKeepsItsOrderThroughExports(t *testing.T) {
	for seed := range uint64(5) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			g := newLockGroup(t, seed)
			for range 60 {
				for range 15 {
					g.step()
				}
				name := []string{"g", "p", "q", "r"}[g.random.IntN(4)]
				b := g.benches[name]
				for _, c := range g.streams[name] {
					b.table.Apply(&c)
					b.table.KeepTurns()
					b.commit()
				}
				g.streams[name] = nil
				b.roundTrip()
				equal(b, "whether turns are left", b.table.ReleaseTurns(nil) != nil, false)
				b.commit()
			}
			g.finish()
		})
	}
}

func TestMoreStoredTurnsThanARoundTakesAreReleasedInOrder(t *testing.T) {
	b := newBench(t)
	var want []Turn
	for i := range 2*jobsPerRound + 1 {
		b.table.sendTurn(Want, "g", "k", int64(i))
		want = append(want, Turn{Want, "g", "q", "k", int64(i)})
	}
	b.table.KeepTurns()
	b.roundTrip()
	equal(b, "sent before", len(b.effects.Turns), 0)
	for from := b.table.ReleaseTurns(nil); from != nil; from = b.table.ReleaseTurns(from) {
		b.commit()
	}
	b.commit()
	equal(b, "whether all were sent, in order", slices.Equal(b.effects.Turns, want), true)
	equal(b, "keys that are left", len(b.store), 1)
}

func TestPurgedJobsAreNotExported(t *testing.T) {
	b := newBench(t)
	b.add(Job{ID: "running", Key: "k"}, Job{ID: "purged", Key: "k"}, Job{ID: "1", Key: "j"}, Job{ID: "2", Key: "j"})
	running := b.lease(0)
	b.table.purge(&Filter{States: []State{Delayed, Ready, Retrying}})
	b.add(Job{ID: "new", Key: "k"})
	b.roundTrip()
	equal(b, "counts", b.table.Count(), Counts{Running: 1, Ready: 1})
	b.add(Job{ID: "2", Key: "j"})
	equal(b, "while the key's job runs", b.drain(), "2")
	equal(b, "whether its lease was live", b.settle(running, Succeeded), true)
	equal(b, "after it", b.drain(), "new")
	equal(b, "keys for three jobs and the checkpoint", len(b.store), 7)
}

func TestRatesSchedulesLargeMessagesAndLogsAreExported(t *testing.T) {
	every := func(after time.Time) time.Time { return after.Truncate(10 * time.Second).Add(10 * time.Second) }
	b := newBench(t, Schedule{Name: "s", Next: every, Job: Job{Key: "schedule:s"}, Overlap: "allow", Missed: "all"})
	b.pass(0)
	b.pass(10 * time.Second)
	equal(b, "the first tick", b.drain(), "s@2026-03-01T12:00:10Z")
	b.act(Filter{}, Action{Verb: Delete}) // so that its id does not keep it from coming again
	b.rules.KeySpacing = time.Minute
	b.crash()
	b.add(Job{ID: "first", Key: "k"})
	equal(b, "under the rate", b.drain(), "first")
	b.add(Job{ID: "large", Large: Large{"x", 5, 7}, RunAt: b.round.Now.Add(time.Hour)})
	b.store.Put([]byte{table.QueueLogs, 5}, []byte("line"))

	var ran, large []string
	parts := b.split(3)
	parts[Address{Partitions: 3}.Of(&Job{Key: "k"})].add(Job{ID: "too soon", Key: "k"})
	for _, part := range parts {
		part.pass(25 * time.Second)
		for _, j := range part.list(Filter{States: []State{Delayed, Ready}}, 10) {
			ran = append(ran, fmt.Sprint(j.ID, " ", j.Large, " ", j.RunAt.Format(time.TimeOnly)))
		}
		large = append(large, part.table.needed([]string{"x", "new x"})...)
	}
	slices.Sort(ran)
	equal(b, "what waits", strings.Join(ran, ", "), "large {new x 5 7} 13:00:10, "+
		"s@2026-03-01T12:00:20Z { 0 0} 12:00:20, s@2026-03-01T12:00:30Z { 0 0} 12:00:30, too soon { 0 0} 12:01:10")
	equal(b, "the large messages that are needed", fmt.Sprint(large), "[new x]")
	equal(b, "the log's line", string(parts[2].store["o\x05"]), "line")
}

func TestTwoJobsWithOneIDAndNoKeyAreBothExported(t *testing.T) {
	two := Address{Partitions: 2}
	id := "a"
	for two.Of(&Job{ID: id}) == two.Of(&Job{ID: id + "~2"}) {
		id += "a"
	}
	parts := []*bench{newBench(t), newBench(t)}
	parts[two.Of(&Job{ID: id})].ask(Command{Jobs: []Job{{ID: id}, {ID: id, Label: "moved"}}, Moved: true})
	parts[two.Of(&Job{ID: id + "~2"})].pass(time.Second)
	parts[two.Of(&Job{ID: id + "~2"})].add(Job{ID: id + "~2", Label: "added"})
	b := newBench(t)
	b.store = b.exported([]tabletest.Map{parts[0].store, parts[1].store}, 1)[0]
	b.crash()
	equal(b, "the one that keeps its id", b.list(Filter{ID: id + "~2"}, 2)[0].Label, "added")
	equal(b, "jobs that run", len(strings.Fields(b.drain())), 3)
}

func TestAnExportRefusesWhatItCannotAccountFor(t *testing.T) {
	b := newBench(t)
	b.add(Job{ID: "a"}, Job{ID: "b"})
	for want, damage := range map[string]func(tabletest.Map){
		"and has":       func(m tabletest.Map) { m.Delete([]byte("ja\x00")) },
		"does not know": func(m tabletest.Map) { m.Put([]byte("z"), []byte("1")) },
	} {
		store := maps.Clone(b.store)
		damage(store)
		e := Export{From: []table.Ranger{store}, To: Address{Partitions: 1}}
		e.Put = func(int, []byte, []byte) error { return nil }
		_, err := e.Run()
		equal(b, fmt.Sprint("whether ", err, " says ", want), strings.Contains(fmt.Sprint(err), want), true)
	}
}

// A move takes in jobs with no Advance, so no other round need have run under the settings that they wait for.
func TestNoJobThatAMoveTookInWaitsForSettingsThatWereTakenOff(t *testing.T) {
	for name, set := range map[string]func(*Rules){
		"a lock group": func(r *Rules) { r.LockGroup = "g" },
		"a key's rate": func(r *Rules) { r.KeySpacing = 24 * time.Hour },
	} {
		b := newBench(t)
		plain := b.rules
		set(&b.rules)
		b.crash()
		b.add(Job{ID: "a", Key: "k"}, Job{ID: "b", Key: "k"})
		ran := b.drain()
		b.roundTrip()
		b.rules = plain
		b.crash()
		b.pass(time.Minute)
		equal(b, "what ran after "+name, strings.TrimSpace(ran+" "+b.drain()), "a b")
	}
}

func TestARecheckThatIsUnderWayGoesOnAfterAnExport(t *testing.T) {
	b := newBench(t)
	b.rules.KeySpacing = 24 * time.Hour
	b.crash()
	b.pass(0)
	b.add(Job{ID: "a", Key: "k"}, Job{ID: "b", Key: "k"})
	equal(b, "under the rate", b.drain(), "a")
	b.rules.KeySpacing = time.Second
	b.crash()
	b.table.Advance()
	b.roundTrip()
	b.pass(time.Minute)
	equal(b, "under a higher one", b.drain(), "b")
}
