package worker

import (
	"bytes"
	"context"
	"io"

	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/steps"
	"example.com/weir/internal/steps/lookup"
	"example.com/weir/internal/storage/txlog"
)

// loadReferences finds the reference files of the lookups that workers run, as
// they were when the batch began.
func (t *task) loadReferences(ctx context.Context) (err error) {
	t.env = steps.Env{Clock: t.begin.Clock, References: make([]*lookup.Table, len(t.Plan.References))}
	if t.script.Tracer != nil {
		t.env.Used = func(row lookup.Row) { t.used = append(t.used, row) }
	}
	for i, r := range t.Plan.References {
		if err == nil && r.Segment > 0 {
			t.env.References[i], err = t.loadReference(ctx, i)
		}
	}
	return err
}

// loadReference reads a large file from the catalog. The partition has its own copy of a small one.
func (t *task) loadReference(ctx context.Context, index int) (*lookup.Table, error) {
	var view txlog.View
	defer func() {
		if view != nil {
			view.Close()
		}
	}()
	content := t.begin.References[index]
	return t.Plan.References[index].Table(content.Hash, func() (*io.SectionReader, error) {
		if content.Size == 0 {
			text, err := t.ownCopy(index)
			return io.NewSectionReader(bytes.NewReader(text), 0, int64(len(text))), err
		}
		opened, err := t.Log.View(ctx, t.Topics.Catalog(), 0)
		if err != nil {
			return nil, err
		}
		view = opened
		return catalog.OpenLookupFile(view, content), nil
	})
}

func (t *task) ownCopy(index int) ([]byte, error) {
	if text := t.begin.References[index].Text; text != nil { // which is yet to be committed
		return text, nil
	}
	value, err := t.owner.Get(nil, referenceKey(index))
	if err != nil {
		return nil, err
	}
	return checkpointFormat.Open(value)
}
