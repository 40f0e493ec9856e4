package correction

import (
	"context"
	"slices"

	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/collector"
	"example.com/weir/internal/engine/history"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/engine/worker"
	"example.com/weir/internal/record"
)

// tracer watches batches that are run again just as they stand.
type tracer interface {
	worker.Tracer

	// needsState is false if what it looks for does not depend on earlier batches.
	needsState() bool
	adjust(batch uint64, r *collector.Recipe)

	// begin comes before a batch's records. The tracer may set the sieve's Pick, Wants and Seen.
	begin(b *tracedBatch, sieve *collector.Sieve) error
}

// tracedBatch is the batch under way.
type tracedBatch struct {
	number     uint64
	plan       *plan.Plan
	homes      plan.Homes
	files      []*catalog.File
	script     *worker.Script
	late       map[string][]*history.Claim
	duplicates map[record.Origin]bool // at the first dedup
}

// spot is a record in the batch that counts it.
type spot struct {
	batch uint64
	record.Origin
}

func recordOf(t worker.Trail) spot {
	return spot{t.Batch, record.Origin{File: t.Origin.File, Line: t.Origin.Line}}
}

// retrace runs some batches again under a tracer, with some further columns of the input as fields.
func (p *past) retrace(ctx context.Context, first, last uint64, t tracer, alsoRead ...string) error {
	a := newAmendment(p, Request{})
	a.first, a.alsoRead, a.widened = first, alsoRead, map[*plan.Plan]*plan.Plan{}
	a.claims = newClaims(a)
	if err := a.claims.takeMet(); err != nil {
		return err
	}
	again, err := a.newPass(ctx, t)
	if err != nil {
		return err
	}
	defer again.close()
	return again.runThrough(ctx, last)
}

func (a *amendment) readingMore(p *plan.Plan) (_ *plan.Plan, err error) {
	if a.widened[p] == nil {
		a.widened[p], err = p.WithColumns(a.alsoRead)
	}
	return a.widened[p], err
}

// trace completes the script and the sieve of a batch. History knows the first dedup's duplicates,
// which spares loading its keys, and lets the tracer do without the records that it does not care about.
func (p *pass) trace(number uint64, files []*catalog.File, script *worker.Script, sieve *collector.Sieve) error {
	was, err := p.batch(number)
	if err != nil {
		return err
	}
	planned := p.collector.Plan
	homes := p.collector.Catalog().Homes(planned)
	b := &tracedBatch{number, planned, homes, files, script, script.Late, map[record.Origin]bool{}}
	err = p.history.Each(number, history.Duplicates, was.History, func(entry []byte) error {
		origin, err := history.ParseOrigin(entry)
		b.duplicates[origin] = true
		return err
	})
	if err != nil {
		return err
	}
	if err := p.holdRefused(number, script); err != nil {
		return err
	}
	script.Deduplicated, script.Tracer, sieve.Whole = true, p.tracer, true
	return p.tracer.begin(b, sieve)
}

// having appends the rows of a chunk that have all the values of any of some lists.
func having(picked record.Rows, c *record.Chunk, lists [][]plan.Match) record.Rows {
	var v record.Value
	for _, i := range c.All() {
		lacks := func(m plan.Match) bool {
			vector := &c.Vectors[m.Slot]
			if m.Value.Type == record.String {
				return vector.Tags[i] != record.TagString || string(vector.Texts()[i]) != string(m.Value.Text)
			}
			vector.Load(int(i), &v)
			return !isEqual(&v, &m.Value)
		}
		if slices.ContainsFunc(lists, func(all []plan.Match) bool { return !slices.ContainsFunc(all, lacks) }) {
			picked = append(picked, i)
		}
	}
	return picked
}

func isEqual(a, b *record.Value) bool {
	return a.Type == b.Type && (a.Type == record.Null || record.Compare(a, b) == 0)
}
