package collector

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/storage/txlog"
)

// This file has what operators decide about files: those that are held, and those that never came.

// heldError is the error for a file that may repeat records which are counted already.
type heldError struct {
	cause   string
	hold    catalog.Hold
	version string
}

func errHeld(f *catalog.File, earlier *catalog.KnownFile, cause string, args ...any) error {
	return &heldError{fmt.Sprintf(cause, args...), catalog.Hold{Earlier: earlier.Name, Batch: earlier.Batch}, f.Hash}
}

func (e *heldError) Error() string {
	return e.cause + ", so its records could be billed twice. If it is to take the earlier file's place, " +
		"withdraw that with `weir back-out`, or for a file of the same name set collect.changed: replace. " +
		"If its records are all new, set collect.changed: new. " +
		"A dedup step lets later files repeat records"
}

// isReleased reports whether an error holds a file that an operator has released.
func (c *Collector) isReleased(name string, err error) bool {
	held, isHeld := errors.AsType[*heldError](err)
	was := c.catalog.Rejected[name]
	return isHeld && was != nil && was.Version == held.version && was.Hold.Verdict == catalog.Released
}

// keepHeld holds the files that must wait for an operator, even if what they were held for has been withdrawn.
func (c *Collector) keepHeld(found *findings) {
	for _, s := range found.results {
		was := c.catalog.Rejected[s.unit.Name]
		if s.file == nil || was == nil || was.Version != s.file.Hash || !c.isNew(s) {
			continue
		}
		if hold := was.Hold; hold.Verdict == catalog.LeftOut || (hold.Inherited && hold.Verdict == "") {
			s.file, s.err = nil, &heldError{"it may be another version of " + hold.Earlier, hold, was.Version}
		}
	}
}

// passOnHolds has the files that are held for those which a replacement withdraws be held for the new ones.
func (c *Collector) passOnHolds(txn *txlog.Txn, r *Replacement) {
	var files []*catalog.RejectedFile
	for _, f := range c.catalog.Rejected {
		if slices.ContainsFunc(r.New, func(taken *catalog.File) bool { return taken.Name == f.Name }) {
			continue
		}
		if len(r.New) > 0 && slices.ContainsFunc(r.Old, func(old Known) bool { return old.Name == f.Hold.Earlier }) {
			f = new(*f)
			f.Hold.Earlier, f.Hold.Batch, f.Hold.Inherited = r.New[0].Name, 0, true
		}
		files = append(files, f)
	}
	c.catalog.SetRejected(txn, files)
}

// describeCause adds to a rejected file's entry what its error knows besides its text.
func (c *Collector) describeCause(r *catalog.RejectedFile, cause error) {
	if bad, found := errors.AsType[*badRowsError](cause); found {
		r.Version, r.BadRows, r.Sample = bad.version, bad.count, &bad.sample
	}
	if held, found := errors.AsType[*heldError](cause); found {
		r.Version, r.Hold = held.version, held.hold
		if was := c.catalog.Rejected[r.Name]; was != nil && was.Version == r.Version {
			r.Hold.Verdict = was.Hold.Verdict
		}
	}
}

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
