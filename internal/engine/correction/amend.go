package correction

import (
	"fmt"
	"slices"
	"time"

	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/collector"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/engine/worker"
)

// amendment is what a request changes in history.
type amendment struct {
	*past
	request    Request
	correction catalog.Correction

	// first is the earliest batch to run again. With none it is the correction's own, which follows the last.
	first uint64

	// rerunFrom is the first batch that gets the workflow and the reference files as they are now.
	rerunFrom uint64

	// edited has the files of each batch in which any have changed.
	edited                map[uint64][]*catalog.File
	backedOut, reinstated []collector.Known
	gone                  map[source.Content]goneText

	// repeating has, by a file that is backed out, an earlier one that it repeats.
	repeating map[string]string

	// deferred has the replacements that go in the correction's own batch, as they do not suit their places.
	deferred map[*collector.Replacement]bool
	claims   *claims

	// refused has, by batch, why tables would not take some of its rows.
	refused map[uint64]map[worker.RowSum][]string

	// alsoRead is the columns that a search needs, and widened has the plans that read them.
	alsoRead []string
	widened  map[*plan.Plan]*plan.Plan
}

func newAmendment(p *past, r Request) *amendment {
	return &amendment{
		past: p, request: r, first: p.last + 1, rerunFrom: p.last + 1, deferred: map[*collector.Replacement]bool{},
		edited: map[uint64][]*catalog.File{}, repeating: map[string]string{},
		correction: catalog.Correction{
			By: r.By, Note: r.Note,
			Causes: []string{}, Supersedes: []catalog.Superseded{}, Outputs: []catalog.SignedRows{},
		},
	}
}

func amend(p *past, r Request) (*amendment, error) {
	a := newAmendment(p, r)
	if p.Plan.Audit.Keep == 0 {
		return nil, refuse("audit.keep is 0, so there is no history to correct from")
	}
	if err := a.editFiles(); err != nil {
		return nil, err
	}
	if r.Rerun {
		if err := a.rerun(); err != nil {
			return nil, err
		}
	}
	a.claims = newClaims(a)
	return a, a.claims.takeUnmet()
}

// own is the number of the correction's batch.
func (a *amendment) own() uint64 { return a.last + 1 }

func (a *amendment) isEmpty() bool { return a.first == a.own() && len(a.edited) == 0 }

func (a *amendment) addCause(cause string) {
	if !slices.Contains(a.correction.Causes, cause) {
		a.correction.Causes = append(a.correction.Causes, cause)
	}
}

// editFiles carries out the back-outs and the replacements, from the beginning.
func (a *amendment) editFiles() error {
	clear(a.edited)
	a.backedOut, a.reinstated, a.gone = nil, nil, map[source.Content]goneText{}
	a.correction.Withdrawn, a.correction.Promoted = nil, nil
	if err := a.backOut(); err != nil {
		return err
	}
	for i, r := range a.request.replacements {
		if err := a.replace(r, i); err != nil {
			return err
		}
	}
	return a.promote()
}

// filesOf returns the files that a batch is to collect when it is run again.
func (a *amendment) filesOf(batch uint64) ([]*catalog.File, error) {
	if files, edited := a.edited[batch]; edited || batch == a.own() {
		return files, nil
	}
	files, err := a.catalog.Files(batch)
	return slices.DeleteFunc(files, func(f *catalog.File) bool { return f.Root != nil }), err
}

// edit is filesOf for one who changes them.
func (a *amendment) edit(batch uint64) (files []*catalog.File, err error) {
	files, err = a.filesOf(batch)
	a.edited[batch], a.first = files, min(a.first, batch)
	return files, err
}

func (a *amendment) rerun() (err error) {
	if theirs := a.request.Workflow; theirs != "" && theirs != a.Plan.Stored.Hash {
		return refuse("the server runs the workflow file as it was when it started; " +
			"stop it, run `weir rerun`, and start it again")
	}
	a.addCause(catalog.Rerun)
	if a.rerunFrom, err = a.findSince(); err != nil {
		return err
	}
	a.first = min(a.first, a.rerunFrom)
	return nil
}

// findSince returns the batch that a rerun starts with.
func (a *amendment) findSince() (uint64, error) {
	r, head := a.request, &a.catalog.Head
	switch {
	case r.Since > a.last:
		return 0, refuse("there is no batch %d; the latest is %d", r.Since, a.last)
	case r.Since > 0:
		return r.Since, a.needHistory(r.Since, fmt.Sprint("--since is batch ", r.Since))
	case a.last == 0:
		return a.own(), nil
	}

	// The clock of the batch before history, if there was one.
	before, earlier := head.Clock, true
	kept, err := a.kept()
	if err != nil {
		return 0, err
	}
	if len(kept) > 0 {
		journal, err := journalOf(a.history, kept[0])
		if err != nil {
			return 0, err
		}
		before, earlier = journal.Before.Head.Clock, !journal.Before.Head.Clock.IsZero()
	}
	switch {
	case earlier && r.SinceTime.IsZero():
		return 0, a.needHistory(0, "without --since a rerun starts with the first batch")
	case earlier && !r.SinceTime.After(before):
		return 0, a.needHistory(0, "--since is "+r.SinceTime.Format(time.RFC3339))
	}
	i := slices.IndexFunc(kept, func(b *catalog.Batch) bool { return !b.Begin.Clock.Before(r.SinceTime) })
	if i < 0 {
		return 0, refuse("no batch has begun since %s; "+
			"--since goes by when a batch ran, and not by the dates of its records", r.SinceTime.Format(time.RFC3339))
	}
	return kept[i].Number, nil
}
