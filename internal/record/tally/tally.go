// Package tally is the arithmetic of the audit.
//
// Each figure is counted where the thing happens, by the collector or by a
// partition, and committed with it. None is worked out from the others, so a
// balance that holds is evidence.
package tally

import (
	"errors"
	"fmt"
	"slices"

	"github.com/quagmt/udecimal"

	"example.com/weir/internal/record"
)

// Counts is the account of a file, a batch or a run.
type Counts struct {
	Files          int64 `json:"files,omitempty"`
	DuplicateFiles int64 `json:"duplicate_files,omitempty"`
	Read           int64 `json:"read,omitempty"`
	Filtered       int64 `json:"filtered,omitempty"`
	Rejected       int64 `json:"rejected,omitempty"`
	Duplicates     int64 `json:"duplicates,omitempty"`
	Conflicts      int64 `json:"conflicts,omitempty"` // among the duplicates
	Accepted       int64 `json:"accepted,omitempty"`
	Written        int64 `json:"written,omitempty"`
}

// Add adds other to c.
func (c *Counts) Add(other Counts) {
	c.Files += other.Files
	c.DuplicateFiles += other.DuplicateFiles
	c.Read += other.Read
	c.Filtered += other.Filtered
	c.Rejected += other.Rejected
	c.Duplicates += other.Duplicates
	c.Conflicts += other.Conflicts
	c.Accepted += other.Accepted
	c.Written += other.Written
}

// Negated returns the counts that take these back.
func (c Counts) Negated() Counts {
	return Counts{
		-c.Files, -c.DuplicateFiles, -c.Read, -c.Filtered, -c.Rejected,
		-c.Duplicates, -c.Conflicts, -c.Accepted, -c.Written,
	}
}

// Pending is the records that were read and have met no fate.
func (c Counts) Pending() int64 { return c.Read - c.Filtered - c.Rejected - c.Duplicates - c.Accepted }

// Fate is what becomes of a record or a row.
type Fate uint8

// The fates. A routed record is an accepted one that takes no further step.
// A conflict is a duplicate that differs from the record kept, and is counted as both.
const (
	Accepted Fate = iota
	Filtered
	Rejected
	Duplicate
	Routed
	Conflict
)

// Fates counts one file's records by their fate. Routed ones count as Accepted.
type Fates [Conflict + 1]int64

// Counts returns the same figures by name.
func (f Fates) Counts() Counts {
	return Counts{
		Accepted:   f[Accepted],
		Filtered:   f[Filtered],
		Rejected:   f[Rejected],
		Duplicates: f[Duplicate],
		Conflicts:  f[Conflict],
	}
}

// Rows is the account of the rows that a step makes or a branch gets, through the steps that follow.
type Rows struct {
	Made     int64 `json:"made"`
	Replayed int64 `json:"replayed"`
	Filtered int64 `json:"filtered"`
	Rejected int64 `json:"rejected"`
	Passed   int64 `json:"passed"`      // to an output, or to what has the next account
	Opened   int64 `json:"open_change"` // sessions open after, less those before
	// Duplicates are those of a dedup among the steps. Written is counted for a branch, with its routes.
	Duplicates int64 `json:"duplicates,omitempty"`
	Written    int64 `json:"written,omitempty"`
}

// Add adds other to r.
func (r *Rows) Add(other Rows) {
	*r = Rows{r.Made + other.Made, r.Replayed + other.Replayed, r.Filtered + other.Filtered,
		r.Rejected + other.Rejected, r.Passed + other.Passed, r.Opened + other.Opened,
		r.Duplicates + other.Duplicates, r.Written + other.Written}
}

// Total is the account of a control total.
type Total struct {
	Read       Amount `json:"read"`
	Adjusted   Amount `json:"adjusted"` // by steps that replace the field
	Filtered   Amount `json:"filtered"`
	Rejected   Amount `json:"rejected"`
	Duplicates Amount `json:"duplicates"`
	Opened     Amount `json:"open_change"`
	Written    Amount `json:"written"`
}

// Of returns the figure for a fate that drops a record.
func (t *Total) Of(fate Fate) *Amount {
	return [...]*Amount{Filtered: &t.Filtered, Rejected: &t.Rejected, Duplicate: &t.Duplicates}[fate]
}

// Add adds other to t.
func (t *Total) Add(other *Total) {
	for i, sum := range t.amounts() {
		sum.Decimal = sum.Add(other.amounts()[i].Decimal)
	}
}

// amounts lists the two figures that come in, and then those that go out.
func (t *Total) amounts() []*Amount {
	return []*Amount{&t.Read, &t.Adjusted, &t.Filtered, &t.Rejected, &t.Duplicates, &t.Opened, &t.Written}
}

// Amount is an exact sum. In JSON it is a string.
type Amount struct{ udecimal.Decimal }

// Take adds an int or a decimal, or nothing for a null.
func (a *Amount) Take(v *record.Value) {
	if v.Type != record.Null {
		a.Decimal = a.Add(v.Decimal())
	}
}

// GiveBack reverses Take.
func (a *Amount) GiveBack(v *record.Value) {
	if v.Type != record.Null {
		a.Decimal = a.Sub(v.Decimal())
	}
}

// Account is a batch's figures, or one party's share of them.
type Account struct {
	Counts Counts  `json:"counts,omitzero"`
	ByFile []Fates `json:"by_file,omitempty"` // as partitions count them
	Rows   []Rows  `json:"rows,omitempty"`    // by account
	Totals []Total `json:"totals,omitempty"`

	// These split some of those figures, for people. No balance rests on them.
	Days  []Days `json:"days,omitempty"` // by control total
	Parts Parts  `json:"parts,omitempty"`
}

// DaysOf returns the days of a control total.
func (a *Account) DaysOf(total int) *Days {
	a.Days = grown(a.Days, total+1)
	return &a.Days[total]
}

// Settle counts n records of a file as having met a fate.
func (a *Account) Settle(file int, fate Fate, n int64) {
	if file >= len(a.ByFile) {
		a.ByFile = grown(a.ByFile, file+1)
	}
	a.ByFile[file][fate] += n
}

// grown pads a slice with zero values to at least a size.
func grown[T any](items []T, size int) []T {
	return append(items, make([]T, max(0, size-len(items)))...)
}

// Add adds another's share.
func (a *Account) Add(other Account) {
	a.Counts.Add(other.Counts)
	for file, fates := range other.ByFile {
		a.Counts.Add(fates.Counts())
		for fate, n := range fates {
			a.Settle(file, Fate(fate), n)
		}
	}
	a.Rows, a.Totals = grown(a.Rows, len(other.Rows)), grown(a.Totals, len(other.Totals))
	for i, r := range other.Rows {
		a.Rows[i].Add(r)
	}
	for i := range other.Totals {
		a.Totals[i].Add(&other.Totals[i])
	}
	for i, days := range other.Days {
		a.DaysOf(i).Merge(days)
	}
	a.Parts.Merge(other.Parts)
}

// Negated returns the account that takes this one back. It has no ByFile, Days or Parts.
func (a *Account) Negated() Account {
	back := Account{Counts: a.Counts.Negated(), Totals: slices.Clone(a.Totals)}
	for _, r := range a.Rows {
		back.Rows = append(back.Rows, Rows{
			-r.Made, -r.Replayed, -r.Filtered, -r.Rejected, -r.Passed, -r.Opened, -r.Duplicates, -r.Written,
		})
	}
	for i := range back.Totals {
		for _, amount := range back.Totals[i].amounts() {
			amount.Decimal = amount.Neg()
		}
	}
	return back
}

// RejectedRows is the rows of all accounts that were rejected.
func (a *Account) RejectedRows() (n int64) {
	for _, r := range a.Rows {
		n += r.Rejected
	}
	return n
}

// Check returns what does not balance in a finished batch.
func (a *Account) Check() (err error) {
	if a.Counts.Pending() != 0 {
		err = fmt.Errorf("its records are %+v", a.Counts)
	}
	for i, r := range a.Rows {
		if r.Made+r.Replayed != r.Filtered+r.Rejected+r.Duplicates+r.Passed {
			err = errors.Join(err, fmt.Errorf("the rows of account %d are %+v", i+1, r))
		}
	}
	for i, t := range a.Totals {
		left := t.Read.Add(t.Adjusted.Decimal)
		for _, amount := range t.amounts()[2:] {
			left = left.Sub(amount.Decimal)
		}
		if !left.IsZero() {
			err = errors.Join(err, fmt.Errorf("control total %d is out by %s", i+1, left))
		}
	}
	return err
}

// Output is a file that a batch has published, or its rows in a topic.
type Output struct {
	Name   string `json:"name"` // a path as the workflow file would spell it
	Rows   int64  `json:"rows"`
	Bytes  int64  `json:"bytes"`
	SHA256 string `json:"sha256,omitempty"`
}

// TakeAll is Take for some rows of a vector.
func (a *Amount) TakeAll(v *record.Vector, rows record.Rows) {
	sum := record.Value{Type: record.Decimal} // of a run of terms with the same places
	var term record.Value
	numbers := v.Numbers()
	for _, i := range rows {
		tag, n := v.Tags[i], numbers[i]
		if next := sum.N + n; tag.IsShort() && tag.Places() == sum.Scale && (next^sum.N)&(next^n) >= 0 {
			sum.N = next
			continue
		}
		v.Load(int(i), &term)
		if tag.IsShort() {
			a.Take(&sum)
			sum = term
		} else {
			a.Take(&term)
		}
	}
	a.Take(&sum)
}

// GiveBackAll reverses TakeAll.
func (a *Amount) GiveBackAll(v *record.Vector, rows record.Rows) {
	var sum Amount
	sum.TakeAll(v, rows)
	a.Decimal = a.Sub(sum.Decimal)
}
