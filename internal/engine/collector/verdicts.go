package collector

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/storage/txlog"
)

// This file has what operators decide about files: those that are held, and those that never came.

// Verdict is an operator's decision on one version of a held file.
type Verdict struct {
	File, Version string
	Kind          string // catalog.Released or catalog.LeftOut
	By, Note      string
}

func (c *Collector) hasCollected(name, version string) bool {
	known := c.catalog.Known.Named(name)
	return known != nil && known.Hash == version && !known.Withdrawn
}

// heldAs returns a file's entry, and refuses unless that version of it is held.
func (c *Collector) heldAs(name, version string) (*catalog.RejectedFile, error) {
	switch f := c.catalog.Rejected[name]; {
	case f == nil || f.Hold.Earlier == "":
		return nil, refused(fmt.Errorf("%s is not held", name))
	case f.Version != version:
		return nil, errOtherVersion(name)
	default:
		return f, nil
	}
}

func errOtherVersion(name string) error {
	return refused(fmt.Errorf("%s has changed since that version; look at it again", name))
}

// Judge records a verdict. The same one again changes nothing.
func (c *Collector) Judge(ctx context.Context, v Verdict) error {
	if v.Kind == catalog.Released && c.hasCollected(v.File, v.Version) {
		return nil
	}
	was, err := c.heldAs(v.File, v.Version)
	if err != nil || was.Hold.Verdict == v.Kind {
		return err
	}
	files := maps.Clone(c.catalog.Rejected)
	files[v.File] = new(*was)
	files[v.File].Hold.Verdict = v.Kind
	delete(c.rejectedAs, v.File)
	var txn txlog.Txn
	c.catalog.SetRejected(&txn, slices.Collect(maps.Values(files)))
	c.catalog.Note(&txn, catalog.Action{
		At: c.Now().UTC(), Kind: v.Kind, Files: 1, Names: []string{v.File}, By: v.By, Note: v.Note,
	})
	return c.commit(ctx, &txn)
}

// Acknowledgement says that the files of a gap in a sequence will not come.
type Acknowledgement struct {
	Series      string
	First, Last int64 // as file names have them
	Batch       uint64
	By, Note    string
}

// Acknowledge closes what is left of a gap, and returns how many numbers that was.
func (c *Collector) Acknowledge(ctx context.Context, a Acknowledgement) (numbers int64, _ error) {
	var txn txlog.Txn
	numbers, names, err := c.catalog.CloseGap(&txn, a.Series, a.First, a.Last, a.Batch)
	if numbers == 0 || err != nil {
		return 0, err
	}
	c.catalog.Note(&txn, catalog.Action{
		At: c.Now().UTC(), Kind: catalog.Acknowledged, Files: int(numbers), Names: names, Of: []uint64{a.Batch},
		By: a.By, Note: a.Note,
	})
	return numbers, c.commit(ctx, &txn)
}
