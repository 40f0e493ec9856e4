package catalog

import (
	"slices"

	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/record/tally"
)

// Difference is a correction's figures as the audit shows them: those of its own batch, plus those of the batches
// that it has run again, less what they were. Accounts go by their names, as the workflow may have been edited.
type Difference struct {
	Batch
	rowNames []string
	totals   []plan.Total
	files    []*File
	byText   map[fileText]*File
}

type fileText struct {
	name    string
	content source.Content
}

// NewDifference starts with the correction's own batch.
func NewDifference(own *Batch, files []*File) *Difference {
	d := &Difference{Batch: *own, byText: map[fileText]*File{}}
	d.Account, d.Accounts = tally.Account{}, Accounts{}
	d.After = Held{slices.Clone(own.After.Sessions), slices.Clone(own.After.Amounts)}
	d.add(own.Accounts, own.Account, files, false)
	return d
}

// Replace enters a batch that has been run again.
func (d *Difference) Replace(was *Batch, filesWere []*File, now *Batch, files []*File) {
	d.add(was.Accounts, was.Negated(), filesWere, true)
	d.add(now.Accounts, now.Account, files, false)
	d.Since = min(d.Since, was.Since, now.Since)
}

func (d *Difference) add(names Accounts, a tally.Account, files []*File, negated bool) {
	d.Counts.Add(a.Counts)
	for i, rows := range a.Rows {
		at := slices.Index(d.rowNames, names.RowName(i))
		if at < 0 {
			at, d.rowNames, d.Rows = len(d.Rows), append(d.rowNames, names.RowName(i)), append(d.Rows, tally.Rows{})
		}
		d.Rows[at].Add(rows)
	}
	for i := range a.Totals {
		at := slices.Index(d.totals, names.Total(i))
		if at < 0 {
			at, d.totals, d.Totals = len(d.Totals), append(d.totals, names.Total(i)), append(d.Totals, tally.Total{})
		}
		d.Totals[at].Add(&a.Totals[i])
	}
	for _, f := range files {
		text, counts := fileText{f.Name, f.Content}, f.Counts
		if d.byText[text] == nil {
			d.byText[text] = &File{Name: f.Name, Content: f.Content, Span: f.Span}
			d.files = append(d.files, d.byText[text])
		}
		if negated {
			counts = counts.Negated()
		}
		d.byText[text].Counts.Add(counts)
	}
}

// Shown returns the figures, and the files whose counts have changed.
func (d *Difference) Shown() (*Batch, []*File) {
	b := &d.Batch
	b.Accounts = Accounts{RowNames: d.rowNames}
	for _, total := range d.totals {
		b.TotalNames, b.TotalBranches = append(b.TotalNames, total.Field), append(b.TotalBranches, total.Branch)
	}

	// Nothing is open in an account that the workflow no longer has.
	b.After.Sessions = append(b.After.Sessions, make([]int64, len(b.Rows)-len(b.After.Sessions))...)
	b.After.Amounts = append(b.After.Amounts, make([]tally.Amount, len(b.Totals)-len(b.After.Amounts))...)
	return b, slices.DeleteFunc(slices.Clone(d.files), func(f *File) bool { return f.Counts == tally.Counts{} })
}
