package httpapi

import (
	"context"
	"time"

	"example.com/weir/internal/admin/auth"
	"example.com/weir/internal/admin/inspect"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/record/tally"
)

type dailyTotals struct {
	Totals []inspect.DailyTotal `json:"totals"`
}

// figureRoutes are those that charts are drawn from.
func (c Config) figureRoutes() []route {
	return []route{
		{
			pattern: "GET " + workflowPath + "/days", summary: "The control totals by day", role: auth.Observer,
			out: dailyTotals{},
			serve: c.withReader(func(r *request, in *inspect.Reader) (any, error) {
				totals, err := in.DailyTotals(r.mask(in.Plan))
				return dailyTotals{totals}, err
			}),
		},
		{
			pattern: "GET " + workflowPath + "/days/{day}", role: auth.Observer,
			summary: "The batches that have added to a day of a control total, or of the accepted records",
			query:   []string{"field", "branch"}, out: inspect.DayShares{}, serve: c.withReader(dayShares),
		},
		{
			pattern: "GET " + workflowPath + "/scale", role: auth.Observer,
			summary: "Where the time went in a batch, and whether more workers would help",
			query:   []string{"batch"}, out: inspect.Scale{}, serve: c.withWorkflow(scale),
		},
	}
}

func dayShares(r *request, in *inspect.Reader) (any, error) {
	day, err := time.Parse(time.DateOnly, r.PathValue("day"))
	if err != nil {
		return nil, invalid("the day must be written like 2026-03-01")
	}
	total := plan.Total{Field: r.query.Get("field"), Branch: r.query.Get("branch")}
	return in.SharesOf(total, tally.DayOf(day.Unix()), r.mask(in.Plan))
}

func scale(r *request, w Workflow) (any, error) {
	number, err := r.batch()
	if err != nil {
		return nil, err
	}
	var s inspect.Scale
	shared := !w.Standing().Embedded
	err = w.Inspect(r.Context(), func(_ context.Context, in *inspect.Reader) (err error) {
		s, err = in.Scale(number, shared)
		return err
	})
	return s, err
}
