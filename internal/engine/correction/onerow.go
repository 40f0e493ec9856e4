package correction

import (
	"context"
	"fmt"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/record"
)

// explainRow explains the row that has an id, with its corrections. Rows that are alike in a batch share theirs.
func (s *search) explainRow(ctx context.Context, visit func(*Explanation) error) error {
	var number uint64
	if _, err := fmt.Sscanf(s.Row, "%d-", &number); err != nil || number == 0 || number > s.last {
		return mistake("%.100q is not the id of a row", s.Row)
	}
	if err := s.needHistory(number, fmt.Sprint("that row is of batch ", number)); err != nil {
		return err
	}
	b, err := s.batch(number)
	if err != nil {
		return err
	}
	of, f := s.newStretch(b), rowFinder{search: s}
	if err := f.findIn(b, of); err != nil {
		return err
	}
	if of.rows == nil {
		return errNoRow(b)
	}
	corrections, err := s.correctionsOf(of.rows[0])
	if err != nil {
		return err
	}
	s.conditions = conditionsFor(of.rows[0])
	return s.explain(ctx, of, func(e *Explanation) error {
		e.Corrections = corrections
		return visit(e)
	})
}

func errNoRow(b *catalog.Batch) error {
	err := fmt.Errorf("batch %d has no such row", b.Number)
	if n := len(b.CorrectedBy); n > 0 {
		err = fmt.Errorf("that row no longer stands: batch %d has corrected its batch", b.CorrectedBy[n-1])
	}
	return errs.Mark(err, errs.ErrMistake, errs.ErrNotFound)
}

// conditionsFor returns some that a row meets, by which its records are found in one run.
func conditionsFor(row *wantedRow) (all []condition) {
	for i, c := range row.output.Columns {
		v := &row.values[i]
		var again record.Value
		isPlain := v.Type == record.String || v.Type == record.Int
		if isPlain && (&record.Parser{Type: c.Type}).Parse([]byte(v.String()), &again) == nil && isEqual(v, &again) {
			all = append(all, condition{c.Name, v.String()})
		}
	}
	return all
}
