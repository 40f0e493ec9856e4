package worker_test

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/collector"
	"example.com/weir/internal/engine/rejectlog"
	"example.com/weir/internal/record/tally"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/internal/testkit"
)

const callsWorkflow = `name: calls
collect: {from: in, fields: {id: int, ts: timestamp, n: int, charge: decimal, rate: float}}
partition: {max_scale_factor: 3}
audit: {totals: [charge]}
steps:
`

const callSteps = `  - filter: kind != "dropped"
  - map: {charge: charge * 2}
  - route: [{when: kind == "routed", to: routed}, {when: kind == "copied", to: copied, copy: true}]
`

// ways has the steps that take calls to an aggregate, by who combines them.
var ways = map[string]string{
	"collector": callSteps + "  - aggregate: {by: [who], %s}\nforward: {to: out}\n",
	"dedup":     "  - dedup: {fields: [id]}\n" + callSteps + "  - aggregate: {by: [who], %s}\nforward: {to: out}\n",
	"branches": callSteps + "  - branches:\n" +
		"      a: {steps: [{aggregate: {by: [who], %[1]s}}], forward: {to: out}}\n" +
		"      b: {steps: [{aggregate: {by: [who], %[1]s}}], forward: {to: too}}\n",
}

func TestCombiningGivesWhatAPlainModelDoes(t *testing.T) {
	const hourly = "time_field: ts, window: 1h, "
	const graced = hourly + "close: {grace: 30m}, "
	seed := uint64(0)
	for _, way := range []string{"collector", "dedup", "branches"} {
		for _, kind := range []struct {
			name, settings string
			model          model
		}{
			{"totals", "", model{}},
			{"timed totals", "time_field: ts, ", model{timed: true}},
			{"windows", graced, model{timed: true, windowed: true}},
			{"manual", hourly + "close: manual, ", model{timed: true, windowed: true, manual: true}},
			{"late rows", graced + "late: emit, ", model{timed: true, windowed: true, emitsLate: true}},
		} {
			last := "closing: last(tag),"
			if kind.model.emitsLate {
				last = ""
			}
			values := strings.ReplaceAll(fmt.Sprintf(everyFunction, last), "\n", "")
			text := callsWorkflow + fmt.Sprintf(ways[way], kind.settings+values)
			for _, interval := range []time.Duration{0, time.Hour} {
				seed++
				random := rand.New(rand.NewPCG(seed, 0))
				t.Run(fmt.Sprint(way, "/", kind.name, "/seed ", seed), func(t *testing.T) {
					c := newCluster(t, text)
					c.commitInterval = interval
					c.log.failures = rand.New(rand.NewPCG(random.Uint64(), 0))
					compareWithModel(c, random, kind.model, way == "branches")
				})
			}
		}
	}
}

// compareWithModel runs some batches, each of which has records for windows that the one before has closed.
func compareWithModel(c *cluster, random *rand.Rand, m model, branched bool) {
	const batches, filesEach, callsEach = 4, 2, 1200
	m.open = map[modelKey][]call{}
	from := time.Date(2024, 3, 1, 0, 0, 0, 0, time.UTC)
	want := &account{files: map[string]tally.Counts{}, kinds: map[string]int{}}
	for batch := range batches {
		for file := batch * filesEach; file < (batch+1)*filesEach; file++ {
			name, text := fmt.Sprintf("in/%d.csv", file), []byte(callHeader)
			for line := range callsEach {
				one := newCall(random, file*callsEach+line, from)
				one.origin = fmt.Sprint(name, ":", line+2)
				text = append(text, one.line()...)
				goesOn := one.kind == "plain" || one.kind == "copied"
				want.add(name, one, goesOn && !m.add(one) && !branched)
			}
			c.Write(name, string(text))
		}
		c.collect()
		m.endBatch(time.Time{})
		from = from.Add(time.Hour)
		if batch == 1 && m.windowed { // beyond record time, so only the close makes the next records late
			through := from.Add(3 * time.Hour)
			c.closeThrough(through.Format(time.RFC3339))
			m.endBatch(through)
			from = from.Add(time.Hour)
		}
		if random.IntN(2) == 0 { // or else the collector runs ahead of the partitions
			testkit.Must(c.t, c.work())
		}
	}
	if m.windowed {
		c.closeThrough("2024-03-02")
		m.endBatch(from.Add(24 * time.Hour))
	}
	testkit.Must(c.t, c.work())

	c.WantRows("out", m.rows...)
	if branched {
		c.WantRows("too", m.rows...)
		m.late, m.overflows = slices.Repeat(m.late, 2), 2*m.overflows
	}
	got := c.account()
	testkit.Must(c.t, testkit.SameLines("the late records", got.late, m.late))
	testkit.Equal(c.t, "the rows that overflow", got.overflows, m.overflows)
	testkit.Equal(c.t, "the files' counts", fmt.Sprint(got.files), fmt.Sprint(want.files))
	testkit.Equal(c.t, "the charges that were adjusted", got.adjusted.FloatString(2), want.adjusted.FloatString(2))
	testkit.Equal(c.t, "the routed rows", len(c.Rows("routed")), want.kinds["routed"])
	testkit.Equal(c.t, "the copies", len(c.Rows("copied")), want.kinds["copied"])
	testkit.Equal(c.t, "the backlog", c.backlog().Records, 0)
	testkit.Equal(c.t, "many records were combined", c.log.combined.Load() > callsEach, true)
	testkit.Equal(c.t, "some records were late", len(m.late) > 0, m.windowed && !m.emitsLate)
}

// account is what the audit and the rejects say of all batches.
type account struct {
	files     map[string]tally.Counts
	adjusted  big.Rat
	kinds     map[string]int
	late      []string
	overflows int
}

func (a *account) add(file string, c call, rejected bool) {
	counts := a.files[file]
	counts.Files = 1
	counts.Read++
	switch {
	case c.kind == "dropped":
		counts.Filtered++
	case rejected:
		counts.Rejected++
	default:
		counts.Accepted++
	}
	a.files[file] = counts
	a.kinds[c.kind]++
	if c.kind != "dropped" && c.cents != nil {
		a.adjusted.Add(&a.adjusted, big.NewRat(*c.cents, 100))
	}
}

func (c *cluster) account() *account {
	ledger, rejects := c.view(c.topics().Catalog()), c.view(c.topics().Rejects())
	defer ledger.Close()
	defer rejects.Close()
	l, err := catalog.Read(ledger)
	testkit.Must(c.t, err)
	a := &account{files: map[string]tally.Counts{}}
	for batch := uint64(1); batch <= l.Head.Batch; batch++ {
		files, err := l.Files(batch)
		testkit.Must(c.t, err)
		var lines [][]string // by file
		for _, f := range files {
			a.files[f.Name] = f.Counts
			lines = append(lines, strings.Split(c.Read(f.Name), "\n"))
		}
		b, err := l.LoadBatch(batch)
		testkit.Must(c.t, err)
		for _, total := range b.Totals {
			adjusted, _ := new(big.Rat).SetString(total.Adjusted.String())
			a.adjusted.Add(&a.adjusted, adjusted)
		}
		visit := func(e rejectlog.Entry, _ rejectlog.Position) error {
			if strings.Contains(e.Reason, "overflows") {
				a.overflows++
				return nil
			}
			line := lines[e.File][e.Line-1]
			a.late = append(a.late, fmt.Sprint(files[e.File].Name, ":", e.Line))
			return testkit.Expect(e.Flags&rejectlog.Late != 0 && string(e.Raw) == line, "a reject is %+v", e)
		}
		testkit.Must(c.t, rejectlog.Read(rejects, batch, rejectlog.Position{}, visit))
	}
	return a
}

// usageFile has records of one time, of which that many in ten are of one key. The others have a key each.
func usageFile(records, hotInTen int, ts string) string {
	text := []byte("id,who,ts,list\n")
	for id := range records {
		who := fmt.Sprint("cold-", id)
		if id%10 < hotInTen {
			who = "hot"
		}
		text = fmt.Appendf(text, "%d,%s,%s,[1]\n", id, who, ts)
	}
	return string(text)
}

func usageWorkflow(partition, steps string) string {
	return fmt.Sprintf("name: usage\ncollect: {from: in, fields: {id: int, ts: timestamp}}\n"+
		"partition: {max_scale_factor: 8, %s}\nsteps: [%s]\nforward: {to: out}\n", partition, steps)
}

const (
	countByWho = "{aggregate: {by: [who], values: {records: count()}}}"
	countByDay = "{aggregate: {by: [who], time_field: ts, window: 1d, values: {records: count()}}}"
	noon       = "2024-03-01T12:00:00Z"
)

func TestAHotKeyLeavesEachPartitionItsShare(t *testing.T) {
	for name, text := range map[string]string{
		"totals":              usageWorkflow("", countByWho),
		"windows":             usageWorkflow("", countByDay),
		"after dedup":         usageWorkflow("", "{dedup: {fields: [id]}}, "+countByDay),
		"after dedup by both": usageWorkflow("id_fields: [id]", "{dedup: {fields: [who, id]}}, "+countByWho),
		"after explode":       usageWorkflow("id_fields: [id]", "{explode: list}, "+countByDay),
		"after an aggregate":  usageWorkflow("", "{aggregate: {by: [who, id], values: {n: count()}}}, "+countByWho),
		"timeout":             usageWorkflow("", "{aggregate: {by: [who], close: {timeout: 1d}, values: {n: count()}}}"),
	} {
		t.Run(name, func(t *testing.T) {
			const records = 30_000
			c := newCluster(t, text)
			c.commitInterval = time.Hour
			isEven := func(when string, waiting int64) {
				b := c.backlog()
				testkit.Equal(t, "the backlog "+when, b.Records, waiting)
				if most, least := slices.Max(b.Load), slices.Min(b.Load); 2*most > 3*least {
					t.Errorf("the load %s is %v", when, b.Load)
				}
			}
			c.Write("in/1.csv", usageFile(records, 9, noon))
			c.collect()
			isEven("before the workers start", records)
			testkit.Must(t, c.work())
			isEven("at the end", 0)

			c.closeThrough("")
			testkit.Must(t, c.work())
			rows := c.Rows("out")
			testkit.Equal(t, "the rows", len(rows), records/10+1)
			testkit.Equal(t, "the hot key's count", strings.HasSuffix(rows[len(rows)-1], ",27000"), true)
		})
	}
}

func TestEvenKeysAreNotCombined(t *testing.T) {
	c := newCluster(t, usageWorkflow("", countByWho))
	c.Write("in/1.csv", usageFile(30_000, 0, noon))
	c.collect()
	testkit.Equal(t, "the records that were combined", c.log.combined.Load(), 0)
}

func TestValuesThatAllDifferStillCountAsLoad(t *testing.T) {
	const steps = "{aggregate: {by: [who], values: {ids: count_distinct(id)}}}"
	c := newCluster(t, usageWorkflow("", steps))
	c.Write("in/1.csv", usageFile(30_000, 10, noon))
	c.collect()
	testkit.Must(t, c.work())
	c.WantRows("out", "hot,30000")
	testkit.Equal(t, "the most load", slices.Max(c.backlog().Load), 30_000)
}

func TestAReplayIsNotCombined(t *testing.T) {
	c := newCluster(t, usageWorkflow("", countByDay))
	c.closeThrough("2024-03-02")
	c.Write("in/1.csv", usageFile(100, 10, noon))
	c.collect()
	testkit.Must(t, c.work())
	testkit.Must(t, c.withCollector(func(active *collector.Collector) error {
		return active.Replay(t.Context(), &collector.Request{})
	}))
	testkit.Must(t, c.work())
	c.WantRows("out", "hot,2024-03-01T00:00:00Z,2024-03-02T00:00:00Z,100")
	testkit.Equal(t, "the records that were combined", c.log.combined.Load(), 0)
}

// The collector never sees the times by which the first workflow's windows close.
func TestRecordsStayLateAfterAnEdit(t *testing.T) {
	const timedByParts = "{explode: list}, {map: {ts: ts}}, "
	c := newCluster(t, usageWorkflow("", timedByParts+countByDay))
	c.Write("in/1.csv", usageFile(1, 10, "2024-03-05T12:00:00Z"))
	c.collect()
	c.closeThrough("")
	testkit.Must(t, c.work())
	testkit.Equal(t, "record time is from rows", c.plan.Stages[1].Time.FromRows, true)

	c.load(usageWorkflow("", countByDay))
	c.Write("in/2.csv", usageFile(100, 10, noon))
	c.collect()
	testkit.Must(t, c.work())
	testkit.Equal(t, "the late records", len(c.account().late), 100)
}

// afterAClose returns a cluster whose catalog has been changed since it closed a window. It has been sent
// a hundred records for that window.
func afterAClose(t *testing.T, change func(*catalog.Head)) *cluster {
	c := newCluster(t, usageWorkflow("", countByDay))
	c.closeThrough("2024-03-02")
	testkit.Must(t, c.work())

	owner, err := c.log.Own(t.Context(), c.topics().Catalog(), 0)
	testkit.Must(t, err)
	l, err := catalog.Load(owner)
	testkit.Must(t, err)
	change(&l.Head)
	var txn txlog.Txn
	l.Save(&txn)
	testkit.Must(t, owner.Commit(t.Context(), &txn))
	owner.Close()

	c.Write("in/1.csv", usageFile(100, 10, noon))
	c.collect()
	return c
}

func TestRecordsStayLateWithACatalogThatHasNotedNothing(t *testing.T) {
	c := afterAClose(t, func(h *catalog.Head) { h.Closed = nil })
	testkit.Must(t, c.work())
	testkit.Equal(t, "the late records", len(c.account().late), 100)
}

func TestGroupsForAClosedWindowStopThePartition(t *testing.T) {
	c := afterAClose(t, func(h *catalog.Head) { h.Closed = &time.Time{} })
	testkit.MustContain(t, fmt.Sprint(c.work()), "batch 2 cannot go on", "2024-03-02T00:00:00Z, which has closed")
	c.WantRows("out")
}
