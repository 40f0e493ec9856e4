package corrections

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/quagmt/udecimal"

	"example.com/weir/internal/testkit"
	"example.com/weir/workflow"
)

var (
	seeds      = flag.Uint64("seeds", 6, "stories on the embedded log")
	kafkaSeeds = flag.Uint64("kafka-seeds", 1, "stories on Kafka")
	firstSeed  = flag.Uint64("seed", 1, "the first story")
)

// Whatever corrections a workflow has been through, its ordinary rows plus its signed rows are those of a workflow
// that was only ever given the corrected history.
func TestCorrectionsEqualACleanRun(t *testing.T) {
	testkit.Long(t)
	t.Parallel()
	for n := range *kafkaSeeds {
		t.Run(fmt.Sprint("kafka/", *firstSeed+n), func(t *testing.T) { tell(testkit.OnKafka(t), *firstSeed+n) })
	}
	for n := range *seeds {
		t.Run(fmt.Sprint("embedded/", *firstSeed+n), func(t *testing.T) { tell(testkit.Embedded(t), *firstSeed+n) })
	}
}

// teller takes a workflow through a story.
type teller struct {
	*site
	*story
	flushed bool
	usual   time.Duration // that a call takes
}

func tell(h *testkit.Harness, seed uint64) {
	t := &teller{site: newSite(h), story: &story{Rand: rand.New(rand.NewPCG(seed, 18))}}
	t.edition = edition{
		conflicts: []string{"first", "last"}[seed%2], late: []string{"restate", "restate", "reject"}[seed%3], price: 10,
	}
	t.put(t.edition)

	// Each kind of event comes in every story, in any order.
	events := []func(){
		t.batch, t.batch, t.batch, t.backOut, t.replace, t.changePrice, t.editAndRerun, t.settle, t.rescale,
		pick(t.story, t.backOut, t.replace, t.changePrice, t.editFromNowOn, t.settle, t.flush),
		pick(t.story, t.backOut, t.replace, t.changePrice, t.editFromNowOn, t.settle, t.batch),
	}
	t.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
	for i, event := range slices.Concat([]func(){t.batch, t.batch}, events, []func(){t.batch}) {
		t.clock = t.clock.Add(time.Minute)
		event()
		if i == 7 {
			t.compare()
		}
	}
	t.compare()

	// All that was open has gone on from the corrected state.
	flushed := t.flushed
	t.clock = t.clock.Add(time.Minute)
	t.flush()
	t.compare()
	t.checkWinners()
	if t.late == "restate" && !flushed {
		t.checkDays()
	}
	t.checkAudit()
	for _, output := range outputs {
		t.Must(testkit.SameLines("the export of "+output, lines(t.export(output)), lines(t.truth("out/"+output))))
	}
	t.checkExplanations("customer=" + pick(t.story, "ann", "bob", "cy"))
	t.checkExplanations("records=2")
}

func (s *site) put(e edition) {
	s.Write("workflow.yaml", e.workflow())
	s.Write("prices.csv", e.prices())
}

// attempt makes a call, often after some tries that are killed.
func (t *teller) attempt(c call) {
	t.Helper()
	for t.usual > 0 && t.IntN(3) == 0 {
		after := time.Duration(t.Float64() * 1.5 * float64(t.usual))
		t.Logf("  killed after %s: %t", after, t.crash(c, after))
	}
	began := time.Now()
	t.do(c)
	t.usual = time.Since(began)
}

func (t *teller) add(e *episode) {
	e.clock, e.edition = t.clock, t.edition
	t.history = append(t.history, e)
}

func (t *teller) batch() {
	t.day++
	t.clock = firstDay.AddDate(0, 0, t.day+1)
	e := &episode{}
	for range 1 + t.IntN(2) {
		f := t.newFile()
		e.files = append(e.files, f)
		t.Write(f.name, f.text())
		t.Logf("day %d: %s\n%s", t.day, f.name, f.text())
	}
	t.add(e)
	t.attempt(call{})
}

func (t *teller) flush() {
	t.Log("flush")
	t.flushed = true
	t.add(&episode{flush: true})
	t.do(call{Flush: true})
}

// correct also checks that a dry run tells the truth, and that a second time changes nothing.
func (t *teller) correct(c func(dryRun bool) call) {
	t.Helper()
	if t.IntN(2) == 0 || !t.IsEmbedded() {
		t.attempt(c(false))
		return
	}
	before := t.Names()
	foreseen := t.do(c(true))
	isOutput := func(name string) bool { return !strings.HasPrefix(name, ".weir") }
	t.Assert(slices.Equal(only(before, isOutput), only(t.Names(), isOutput)), "a dry run has changed the files")
	made := t.do(c(false))
	t.Assert(fmt.Sprint(foreseen.Outputs, foreseen.Totals) == fmt.Sprint(made.Outputs, made.Totals),
		"the dry run gave\n%+v\nand the correction\n%+v", foreseen, made)
	again := t.do(c(false))
	t.Assert(!again.Changed, "a second time gave %+v", again)
}

func only[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

func (t *teller) backOut() {
	if len(t.files()) < 2 {
		return
	}
	f := pick(t.story, t.files()...)
	t.Log("back out", f.name)
	f.backedOut = true
	t.correct(func(dryRun bool) call {
		return call{BackOut: &workflow.BackOut{Files: []string{f.name}, DryRun: dryRun}}
	})
}

func (t *teller) replace() {
	f := pick(t.story, t.files()...)
	t.restate(f)
	t.Logf("replace %s\n%s", f.name, f.text())
	t.Write(f.name, f.text())
	t.attempt(call{})
}

func (t *teller) changePrice() {
	t.price += 1 + t.IntN(5)
	from := t.IntN(len(t.history))
	for t.history[from].files == nil {
		from--
	}
	t.rerun(from)
}

func (t *teller) editAndRerun() {
	t.more = !t.more
	t.rerun(0)
}

func (t *teller) editFromNowOn() {
	t.dropped = 1 + t.IntN(9)
	t.Log("drop", t.dropped)
	t.put(t.edition)
	t.batch()
}

func (t *teller) rerun(from int) {
	t.Logf("rerun from %s with %+v", t.history[from].clock, t.edition)
	t.put(t.edition)
	for _, e := range t.history[from:] {
		e.edition = t.edition
	}
	t.correct(func(dryRun bool) call {
		return call{Rerun: &workflow.Rerun{Since: t.history[from].clock, DryRun: dryRun}}
	})
}

func (t *teller) rescale() {
	partitions := pick(t.story, 1, 3)
	t.Log("rescale to", partitions)
	t.Must(t.load().Rescale(t.Context(), t.options(), partitions))
}

// settle repairs or writes off a record that could not be read.
func (t *teller) settle() {
	open := t.unreadable()
	if len(open) == 0 {
		return
	}
	e := &episode{repaired: string(pick(t.story, open...).Raw)}
	if t.IntN(3) == 0 {
		e.repaired, e.writeOff = "", e.repaired
	}
	t.Logf("repair %q, write off %q", e.repaired, e.writeOff)
	t.add(e)
	t.act(e)
}

func (s *site) unreadable() (open []workflow.Reject) {
	s.Must(s.load().Rejects(s.Context(), s.options(), workflow.Filter{}, func(r workflow.Reject) error {
		if !r.Settled() && strings.Contains(string(r.Raw), "many") {
			open = append(open, r)
		}
		return nil
	}))
	return open
}

func (s *site) act(e *episode) {
	for _, r := range s.unreadable() {
		w, picked := s.load(), workflow.Filter{IDs: []string{r.ID}}
		switch string(r.Raw) {
		case e.writeOff:
			_, err := w.WriteOff(s.Context(), s.options(), picked, "")
			s.Must(err)
		case e.repaired:
			texts := map[string][]byte{r.ID: []byte(strings.Replace(e.repaired, "many", "10", 1))}
			s.Must(w.Correct(s.Context(), s.options(), texts, ""))
			_, _, err := w.Replay(s.Context(), s.options(), picked, "")
			s.Must(err)
		}
	}
}

// compare runs the corrected history in a new folder.
func (t *teller) compare() {
	t.Helper()
	clean := newSite(testkit.New(t.T))
	clean.Mkdir("in")
	for _, e := range t.history {
		clean.clock = e.clock
		clean.put(e.edition)
		for _, f := range only(e.files, func(f *file) bool { return !f.backedOut }) {
			clean.Write(f.name, f.text())
		}
		if e.files != nil || e.flush {
			clean.do(call{Flush: e.flush})
		} else {
			clean.act(e)
		}
	}
	for _, output := range outputs {
		t.Must(testkit.SameLines(output, lines(t.truth("out/"+output)), lines(clean.truth("out/"+output))))
	}
	t.Must(testkit.SameLines("open rejects", t.openRejects(), clean.openRejects()))
}

func (s *site) openRejects() (all []string) {
	s.Must(s.load().Rejects(s.Context(), s.options(), workflow.Filter{}, func(r workflow.Reject) error {
		if !r.Settled() {
			all = append(all, fmt.Sprint(r.File, ":", r.Line, " ", r.Branch, " ", string(r.Raw)))
		}
		return nil
	}))
	return all
}

// checkWinners works out by itself which records count, and at what price.
func (t *teller) checkWinners() {
	counted := map[string]string{}
	count := func(u usage, e *episode) {
		units, err := strconv.Atoi(u.units)
		cents := map[string]int{"sms": e.price, "data": 150}[u.product]
		was, known := counted[u.id]
		isLater := t.conflicts == "last" && !strings.HasPrefix(was, u.units+" ")
		if err == nil && units != e.dropped && (!known || isLater) {
			counted[u.id] = fmt.Sprintf("%d %d.%02d", units, units*cents/100, units*cents%100)
		}
	}
	for _, e := range t.history {
		for _, f := range t.files() {
			for _, u := range f.records {
				if slices.Contains(e.files, f) {
					count(u, e)
				} else if u.line() == e.repaired {
					u.units = "10"
					count(u, e)
				}
			}
		}
	}
	var got, want []string
	for id, figures := range counted {
		want = append(want, id+" "+figures)
	}
	for _, r := range t.truth("out/records") {
		got = append(got, r["id"]+" "+r["units"]+" "+r["charge"])
	}
	t.Must(testkit.SameLines("the records that count", got, want))
}

// checkDays works out each day's one row from the records, however late they came.
func (t *teller) checkDays() {
	type day struct{ records, units, least int }
	days := map[string]day{}
	for _, r := range t.truth("out/records") {
		units, _ := strconv.Atoi(r["units"])
		key := r["customer"] + " " + r["time"][:10]
		d, known := days[key]
		if !known {
			d.least = units
		}
		days[key] = day{d.records + 1, d.units + units, min(d.least, units)}
	}
	var got, want []string
	for key, d := range days {
		want = append(want, fmt.Sprint(key, " ", d.records, d.units, d.least, 2*max(0, d.units-10)))
	}
	for _, r := range t.truth("out/days") {
		got = append(got, strings.Join(
			[]string{r["customer"], r["window_start"][:10], r["records"], r["units"], r["least"], r["billed"]}, " "))
	}
	t.Must(testkit.SameLines("the days", got, want))
}

// checkAudit has every batch balance, and all of them add up to the rows.
func (t *teller) checkAudit() {
	written := map[string]udecimal.Decimal{}
	for _, m := range t.audit().Batches {
		t.Assert(m.Finished && m.Read == m.Filtered+m.Rejected+m.Duplicates+m.Accepted, "batch %d: %+v", m.Batch, m.Records)
		for _, c := range m.Totals {
			out := c.Filtered.Add(c.Rejected.Decimal).Add(c.Duplicates.Decimal).Add(c.Opened.Decimal).Add(c.Written.Decimal)
			t.Assert(c.Read.Add(c.Adjusted.Decimal).Equal(out), "batch %d: %+v", m.Batch, c)
			written[c.Branch] = written[c.Branch].Add(c.Written.Decimal)
		}
	}
	for _, branch := range []string{"records", "days", "sessions"} {
		var sum udecimal.Decimal
		for _, r := range t.truth("out/" + branch) {
			sum = sum.Add(udecimal.MustParse(r["charge"]))
		}
		t.Assert(sum.Equal(written[branch]), "%s has %s, and the audit says %s", branch, sum, written[branch])
	}
}

// checkExplanations has the records of each row that matches add up to it. It returns how many rows there were.
func (s *site) checkExplanations(where ...string) (rows int) {
	s.Helper()
	_, err := s.load().Explain(s.Context(), s.options(), func(e workflow.Explanation) error {
		rows++
		s.Assert(len(e.Records) > 0, "no record is behind %v", e.Row)
		sums := map[string]udecimal.Decimal{}
		for _, r := range e.Records {
			s.Assert(r.File != "" && r.Line > 0 && r.Raw != "", "behind %v is %+v", e.Row, r)
			for _, c := range r.Added {
				sums[c.Name] = sums[c.Name].Add(udecimal.MustParse(c.Text))
			}
		}
		for _, c := range e.Sums {
			s.Assert(c.Text == "" || sums[c.Name].Equal(udecimal.MustParse(c.Text)),
				"%s of %v adds up to %s: %+v", c.Name, e.Row, sums[c.Name], e.Records)

			// A later step may have rounded it.
			if i := slices.IndexFunc(e.Row, func(shown workflow.Cell) bool { return shown.Name == c.Name }); i >= 0 && c.Text != "" {
				_, places, _ := strings.Cut(e.Row[i].Text, ".")
				s.Assert(sums[c.Name].RoundHAZ(uint8(len(places))).Equal(udecimal.MustParse(e.Row[i].Text)),
					"%s of %v adds up to %s", c.Name, e.Row, sums[c.Name])
			}
		}
		return nil
	}, where...)
	s.Must(err)
	return rows
}
