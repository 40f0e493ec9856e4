package steps

import (
	"errors"
	"fmt"
	"slices"

	"example.com/weir/internal/record"
	"example.com/weir/internal/steps/expr"
)

// Kind is a type of record that feeds an aggregate.
type Kind struct {
	When  *expr.Expression
	By    []int
	Opens bool
}

var errNoKind = errors.New("unmatched: the record is none of the kinds that the aggregate lists under records")

// Classify copies the key of a row's first kind to the slots by, and notes in the
// slot joins whether that kind cannot open a session.
func Classify(kinds []Kind, by []int, joins int) Step {
	start := func(*Env) Func {
		var conditions []expr.Evaluator
		for _, kind := range kinds {
			conditions = append(conditions, kind.When.Evaluator())
		}
		return func(row []record.Value, o *Outcome) {
			for i, kind := range kinds {
				v, err := conditions[i](row)
				if err != nil {
					o.reject(fmt.Errorf("records: %w", err))
					return
				}
				if v.N == 0 {
					continue
				}
				for j, from := range kind.By {
					row[by[j]] = row[from]
				}
				if !kind.Opens {
					row[joins] = record.Value{Type: record.Bool, N: 1}
				}
				return
			}
			o.reject(errNoKind)
		}
	}
	return Step{Start: start, Writes: append(slices.Clone(by), joins)}
}
