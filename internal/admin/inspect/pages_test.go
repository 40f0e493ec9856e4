package inspect

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/record/tally"
	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/tabletest"
)

// past is some random batches, stored and as a plain list.
type past struct {
	tabletest.Map
	manifests []*catalog.Manifest
	reads     int
}

func (p *past) Get(dst, key []byte) ([]byte, error) {
	p.reads++
	return p.Map.Get(dst, key)
}

func (p *past) Scan(prefix []byte, visit func(key, value []byte) error) error {
	return p.Range(prefix, table.End(prefix), false, visit)
}

func (p *past) Range(from, to []byte, backwards bool, visit func(key, value []byte) error) error {
	return p.Map.Range(from, to, backwards, func(key, value []byte) error {
		p.reads++
		return visit(key, value)
	})
}

// newPast has the same first batches for one seed, however many follow.
func newPast(t *testing.T, seed, batches uint64) *past {
	random := rand.New(rand.NewPCG(seed, 0))
	p := &past{Map: tabletest.Map{}}
	l, err := catalog.Load(p)
	testkit.Must(t, err)
	for n := uint64(1); n <= batches; n++ {
		b := &catalog.Batch{Number: n, Since: n - random.Uint64N(min(n, 1<<random.IntN(5)))}
		for i := range random.IntN(3) {
			b.Outputs = append(b.Outputs, tally.Output{Name: fmt.Sprintf("out/%d-%d.csv", n, i)})
		}
		files := []*catalog.File{{Name: fmt.Sprintf("in/%d.csv", n), Counts: tally.Counts{Read: 1}}}
		for i := range max(0, random.IntN(12)-9) {
			counts := tally.Counts{Read: random.Int64N(3)}
			files = append(files, &catalog.File{Name: fmt.Sprintf("in/%d/log.csv", i), Counts: counts})
		}
		l.AddBatch(p, b, files)
		l.Note(p, catalog.Action{Batch: n})
		p.manifests = append(p.manifests, b.ManifestWith("w", files))
	}
	l.Head.Batch, l.Head.Published, l.Head.Ages = batches, batches, &catalog.Ages{}
	l.Save(p)
	return p
}

func (p *past) reader(t *testing.T) *Reader {
	folder := testkit.NewFolder(t)
	folder.Write("w.yaml", "name: w\ncollect: {from: in}\nforward: {to: out}\n")
	loaded, err := plan.Load(folder.Path("w.yaml"))
	testkit.Must(t, err)
	l, err := catalog.Read(p)
	testkit.Must(t, err)
	return &Reader{Plan: loaded, Catalog: l}
}

// trace works one out from the list.
func (p *past) trace(r *Reader, file string) *Trace {
	want := EmptyTrace(file)
	is := fileMatcher(r.Plan, file)
	for _, m := range p.manifests {
		if i := slices.IndexFunc(m.Outputs, func(o tally.Output) bool { return is(o.Name) }); i >= 0 {
			want = EmptyTrace(file)
			want.Outputs = append(want.Outputs, TracedOutput{m.Batch, m.Outputs[i]})
			for _, behind := range p.manifests[m.SinceBatch-1 : m.Batch] {
				for _, in := range behind.Inputs {
					want.Inputs = append(want.Inputs, TracedInput{Batch: behind.Batch, Input: in})
				}
			}
			return want
		}
		want.IsInput = true
		for _, in := range m.Inputs {
			if is(in.Name) {
				want.Inputs = append(want.Inputs, TracedInput{Batch: m.Batch, Input: in})
			}
		}
		feeds := func(in TracedInput) bool { return in.Read > 0 && in.Batch >= m.SinceBatch }
		if slices.ContainsFunc(want.Inputs, feeds) {
			for _, o := range m.Outputs {
				want.Outputs = append(want.Outputs, TracedOutput{m.Batch, o})
			}
		}
	}
	return want
}

func asJSON(v any) string {
	text, _ := json.Marshal(v)
	return string(text)
}

func TestThePagesOfATraceAddUpToIt(t *testing.T) {
	for seed := range uint64(6) {
		p := newPast(t, seed, 50)
		r := p.reader(t)
		r.Catalog.Settings.Indexed = seed%2 == 0 // or else as a release has left it
		files := []string{"log.csv", "in/0/log.csv", "1.csv", "in/17.csv", "50.csv"}
		for _, m := range p.manifests[40:] {
			for _, o := range m.Outputs {
				files = append(files, catalog.BaseName(o.Name))
			}
		}
		for _, file := range files {
			for _, limit := range []int{1, 2, 5, Whole} {
				got := EmptyTrace(file)
				for from, more := "", true; more; more = from != "" {
					page, err := r.Trace(file, from, limit)
					testkit.Must(t, err)
					testkit.Equal(t, "the page keeps to its limit", len(page.Inputs)+len(page.Outputs)-1 <= limit, true)
					got.Add(page)
					from = page.Next
				}
				what := fmt.Sprintf("seed %d: %s in pages of %d", seed, file, limit)
				testkit.Equal(t, what, asJSON(got), asJSON(p.trace(r, file)))
			}
		}
	}
}

func TestThePagesOfAnAuditAddUpToIt(t *testing.T) {
	p := newPast(t, 1, 10)
	r := p.reader(t)
	for batch, want := range map[uint64][]*catalog.Manifest{0: p.manifests, 7: p.manifests[6:7]} {
		for _, limit := range []int{1, 3, 10, Whole} {
			got := EmptyAudit("w")
			for from, more := "", true; more; more = from != "" {
				page, err := r.Audit(batch, from, limit)
				testkit.Must(t, err)
				testkit.Equal(t, "the page keeps to its limit", len(page.Batches)+len(page.Actions) <= limit, true)
				got.Add(page)
				from = page.Next
			}
			testkit.Equal(t, "batches", asJSON(got.Batches), asJSON(want))
			testkit.Equal(t, "actions", len(got.Actions), len(want))
		}
	}
}

func TestAPageReadsAsMuchOfALongHistoryAsOfAShortOne(t *testing.T) {
	reads := func(batches uint64) int {
		p := newPast(t, 1, batches)
		p.reads = 0
		r := p.reader(t)
		_, err := r.Audit(0, "", 5)
		testkit.Must(t, err)
		for _, file := range []string{"3.csv", "log.csv", p.manifests[9].Outputs[0].Name} {
			_, err := r.Trace(file, "", 5)
			testkit.Must(t, err)
		}
		return p.reads
	}
	testkit.Equal(t, "reads", reads(1000), reads(100))
}
