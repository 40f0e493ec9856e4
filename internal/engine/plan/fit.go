package plan

import (
	"example.com/weir/internal/record"
	"example.com/weir/internal/record/tally"
	"example.com/weir/internal/steps"
)

// A row that its output could not hold, such as a decimal with too many places for
// Parquet, is rejected like one that fails any other step. These checks change no Digest.

// checkFit adds a check of the rows that reach the end of the steps.
func (p *planner) checkFit(o *Output) {
	fit := o.segment.encoder(o.Forward, o.columns).Fit()
	if fit == nil {
		return
	}
	if p.Dedup != nil && p.inFirstSegment() && p.Dedup.After == len(p.segment.Steps) {
		p.Dedup.After++ // the answer is the same before dedup, where records need carry no verdict
	}
	p.run(steps.Step{Start: func(*steps.Env) steps.Func {
		return func(row []record.Value, outcome *steps.Outcome) { rejectFor(fit(row), outcome) }
	}})
}

// withFitCheck adds to a route's step a check of the rows that it takes. The index is that of its output.
func withFitCheck(route steps.Step, o *Output, index int) steps.Step {
	fit := o.segment.encoder(o.Forward, o.columns).Fit()
	if fit == nil {
		return route
	}
	return steps.Step{Start: func(env *steps.Env) steps.Func {
		run := route.Start(env)
		return func(row []record.Value, outcome *steps.Outcome) {
			run(row, outcome)
			if outcome.Routes&(1<<index) != 0 {
				rejectFor(fit(row), outcome)
			}
		}
	}}
}

func rejectFor(reason error, outcome *steps.Outcome) {
	if reason != nil {
		*outcome = steps.Outcome{Fate: tally.Rejected, Reason: reason}
	}
}
