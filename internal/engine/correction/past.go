package correction

import (
	"context"
	"fmt"
	"io"
	"slices"

	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/history"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/profiles"
)

// past is a workflow's tables as they stand, for as long as it takes to run batches again.
type past struct {
	Config
	ctx     context.Context
	catalog *catalog.Catalog
	history *history.Reader

	// last is the latest batch that had finished. Only one who does not own the catalog can meet later ones.
	last uint64

	views map[slot]txlog.View
	plans map[string]*plan.Plan // by hash
}

type slot struct {
	table     string
	partition int
}

// openPast must be told if batches may go on meanwhile and their state is needed. It then views all at once.
func openPast(ctx context.Context, config Config, moving bool) (_ *past, err error) {
	p := &past{
		Config: config, ctx: ctx, history: config.Plan.HistoryIn(config.Topics).Reader(ctx, config.Log),
		views: map[slot]txlog.View{}, plans: map[string]*plan.Plan{config.Plan.Stored.Hash: config.Plan},
	}
	defer func() {
		if err != nil {
			p.close()
		}
	}()
	if err := p.readCatalog(); err != nil {
		return nil, err
	}
	corrected := p.catalog.Head.Corrected
	p.last = p.catalog.Head.Batch - uint64(len(p.catalog.Unfinished()))
	if corrected > p.last {
		return nil, catalog.ErrCorrecting
	}
	if !moving || p.catalog.Head.HistoryFrom == 0 {
		return p, nil
	}

	// History that is viewed after the state can undo all that is in the state, even of a batch under way.
	for partition := range p.partitions() {
		if _, err := p.view(p.Topics.State(), partition); err != nil {
			return nil, err
		}
	}
	for partition := range p.partitions() {
		if _, err := p.history.View(partition); err != nil {
			return nil, err
		}
	}
	if err := p.readCatalog(); err != nil {
		return nil, err
	}
	if p.catalog.Head.Corrected != corrected {
		return nil, catalog.ErrCorrecting
	}
	return p, nil
}

func (p *past) readCatalog() error {
	view, err := p.view(p.Topics.Catalog(), 0)
	if err == nil && p.catalog != nil {
		err = view.Refresh(p.ctx)
	}
	if err != nil {
		return err
	}
	if err := catalog.AwaitCorrected(p.ctx, view); err != nil {
		return err
	}
	p.catalog, err = catalog.Read(view)
	return err
}

func (p *past) close() {
	p.history.Close()
	for _, view := range p.views {
		view.Close()
	}
}

func (p *past) partitions() int { return p.Plan.Partition.MaxScaleFactor }

func (p *past) view(table string, partition int) (txlog.View, error) {
	if table == p.Topics.History() {
		return p.history.View(partition)
	}
	s := slot{table, partition}
	if p.views[s] == nil {
		view, err := p.Log.View(p.ctx, table, partition)
		if err != nil {
			return nil, err
		}
		p.views[s] = view
	}
	return p.views[s], nil
}

// needHistory refuses unless a batch can be run again. what says what needs it.
func (p *past) needHistory(batch uint64, what string) error {
	head := &p.catalog.Head
	switch {
	case batch > p.last || head.HasHistory(batch):
		return nil
	case head.HasHistory(head.Batch):
		return refuse("%s, and history begins with batch %d. %s", what, head.HistoryFrom, whyHistoryEnds)
	}
	return refuse("%s, and history begins with the next batch. %s", what, whyHistoryEnds)
}

const whyHistoryEnds = "It lasts as long as audit.keep, and begins anew after an upgrade from a release " +
	"without it, or `weir adopt`"

// batches returns the finished ones from a number on, which must be in history.
func (p *past) batches(first uint64) ([]*catalog.Batch, error) {
	all, err := p.catalog.Batches(first)
	all = slices.DeleteFunc(all, func(b *catalog.Batch) bool { return b.Number > p.last })
	if err == nil && first <= p.last && len(all) != int(p.last-first+1) {
		err = fmt.Errorf("the ledger lacks some of the batches from %d on; restore it with the other topics", first)
	}
	return all, err
}

// kept returns all that are in history.
func (p *past) kept() ([]*catalog.Batch, error) {
	if p.catalog.Head.HistoryFrom == 0 {
		return nil, nil
	}
	return p.batches(p.catalog.Head.HistoryFrom)
}

func (p *past) batch(number uint64) (*catalog.Batch, error) {
	b, err := p.catalog.LoadBatch(number)
	if err == nil && b == nil {
		err = fmt.Errorf("the ledger lacks batch %d; restore it with the other topics", number)
	}
	return b, err
}

func journalOf(r *history.Reader, b *catalog.Batch) (*catalog.Journal, error) {
	return history.Load[catalog.Journal](r, b.Number, history.Journal, b.History)
}

// planOf returns the workflow that a batch ran with.
func (p *past) planOf(b *catalog.Batch) (*plan.Plan, error) {
	if planned := p.plans[b.Workflow]; planned != nil {
		return planned, nil
	}
	text, err := p.readKept(b.Workflow)
	if err != nil {
		return nil, err
	}
	planned, err := plan.LoadStored(profiles.Stored{Hash: b.Workflow, Text: text}, p.Plan)
	if err != nil {
		return nil, refuse("the workflow of batch %d cannot be run by this program: %v", b.Number, err)
	}
	p.plans[b.Workflow] = planned
	return planned, nil
}

func (p *past) readKept(hash string) ([]byte, error) {
	kept, err := p.catalog.OpenKept(hash)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(kept)
}

// referencesOf returns the reference files that a batch ran with.
func (p *past) referencesOf(b *catalog.Batch) (references []frame.Reference, err error) {
	references = slices.Clone(b.Begin.References)
	for i := 0; err == nil && i < len(references); i++ {
		if references[i].Size == 0 { // a large one is read from the catalog when it is needed
			references[i].Text, err = p.readKept(references[i].Hash)
		}
	}
	return references, err
}
