package collector

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/storage/txlog"
)

// This file keeps a held file's entry, and its verdict, through passes and corrections.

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

// keepHeld holds the texts that must wait for an operator, even if what they were held for has been withdrawn.
func (c *Collector) keepHeld(found *findings) {
	lasting := map[string]*catalog.RejectedFile{}
	for _, f := range c.catalog.Rejected {
		if f.Hold.Lasts() {
			lasting[f.Version] = f
		}
	}
	for _, s := range found.results {
		if len(lasting) == 0 || !c.isNew(s) || lasting[s.file.Hash] == nil {
			continue
		}
		hold := lasting[s.file.Hash].Hold
		if own := c.catalog.Rejected[s.unit.Name]; own != nil && own.Version == s.file.Hash {
			hold = own.Hold
		} else { // a copy, which needs a verdict of its own
			hold.Verdict, hold.Inherited = "", true
		}
		if hold.Verdict != catalog.Released {
			s.file, s.err = nil, &heldError{"it may be another version of " + hold.Earlier, hold, s.file.Hash}
		}
	}
}

// standingHolds returns the entries of the held files that a pass has not been able to look at, as each one
// must settle again after a restart. One that is left out also outlasts its file, which may come back.
func (c *Collector) standingHolds(listed sortedUnits, found *findings) (standing []*catalog.RejectedFile) {
	unseen := slices.Clone(listed.waiting)
	for _, s := range found.results {
		if s.file == nil && s.err == nil {
			unseen = append(unseen, s.unit.Name)
		}
	}
	for name, f := range c.catalog.Rejected {
		if _, isThere := listed.present[name]; !isThere && f.Hold.Verdict == catalog.LeftOut {
			unseen = append(unseen, name)
		}
	}
	for _, name := range unseen {
		if f := c.catalog.Rejected[name]; f != nil && f.Hold.Earlier != "" {
			standing = append(standing, f)
		}
	}
	return standing
}

// HandBackHolds has the lasting holds for some files that are backed out be for one that counts in their place.
func (c *Collector) HandBackHolds(txn *txlog.Txn, backedOut []Known, promoted []string) {
	if len(promoted) == 0 {
		return
	}
	var files []*catalog.RejectedFile
	for _, f := range c.catalog.Rejected {
		if f.Hold.Lasts() && isHeldFor(f, backedOut) {
			f = heldForHeir(f, promoted[0])
		}
		files = append(files, f)
	}
	c.catalog.SetRejected(txn, files)
}

// Unheld returns the files whose holds end with the back-out of some others.
func Unheld(l *catalog.Catalog, backedOut []Known) (names []string) {
	for _, name := range l.Unread() {
		if f := l.Rejected[name]; !f.Hold.Lasts() && isHeldFor(f, backedOut) {
			names = append(names, name)
		}
	}
	return names
}

func isHeldFor(f *catalog.RejectedFile, earlier []Known) bool {
	return slices.ContainsFunc(earlier, func(old Known) bool { return old.Name == f.Hold.Earlier })
}

// heldForHeir returns a copy of an entry, held for the file that has taken the earlier one's place.
func heldForHeir(f *catalog.RejectedFile, heir string) *catalog.RejectedFile {
	f = new(*f)
	f.Hold.Earlier, f.Hold.Batch, f.Hold.Inherited = heir, 0, true
	return f
}

// passOnHolds has the files that are held for those which a replacement withdraws be held for the new ones.
func (c *Collector) passOnHolds(txn *txlog.Txn, r *Replacement) {
	var files []*catalog.RejectedFile
	for _, f := range c.catalog.Rejected {
		if slices.ContainsFunc(r.New, func(taken *catalog.File) bool { return taken.Name == f.Name }) {
			continue
		}
		if len(r.New) > 0 && isHeldFor(f, r.Old) {
			f = heldForHeir(f, r.New[0].Name)
		}
		files = append(files, f)
	}
	c.catalog.SetRejected(txn, files)
}

// describeCause adds to a rejected file's entry what its error knows besides its text.
func (c *Collector) describeCause(r *catalog.RejectedFile, cause error) {
	was := c.catalog.Rejected[r.Name]
	if _, cannotOpen := errors.AsType[*fs.PathError](cause); cannotOpen && was != nil { // its text is not known
		r.Version, r.Hold = was.Version, was.Hold
	}
	if bad, found := errors.AsType[*badRowsError](cause); found {
		r.Version, r.BadRows, r.Sample = bad.version, bad.count, &bad.sample
	}
	if held, found := errors.AsType[*heldError](cause); found {
		r.Version, r.Hold = held.version, held.hold
		if was != nil && was.Version == r.Version {
			r.Hold.Verdict = was.Hold.Verdict
		}
	}
}
