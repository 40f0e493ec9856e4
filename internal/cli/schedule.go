package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/alecthomas/kong"

	"example.com/weir/internal/admin/httpapi"
	"example.com/weir/internal/record/reject"
)

type scheduleCommand struct {
	List   listSchedulesCommand `cmd:"" help:"Show the schedules and their next ticks."`
	Add    setScheduleCommand   `cmd:"" help:"Add a schedule, or replace the one with that name."`
	Edit   setScheduleCommand   `cmd:"" help:"Change some settings of a schedule. The rest stay, and null restores a default."`
	Pause  pauseScheduleCommand `cmd:"" help:"Let a schedule's ticks pass, with no job."`
	Resume pauseScheduleCommand `cmd:"" help:"End a pause. The next tick makes a job."`
	Run    runScheduleCommand   `cmd:"" help:"Add a schedule's job now, and print its id."`
	Delete dropScheduleCommand  `cmd:"" help:"Delete a schedule. Its jobs stay."`
}

type listSchedulesCommand struct {
	queueFileFlags
	JSON bool `help:"Print one JSON object a line."`
}

func (c *listSchedulesCommand) Run(ctx context.Context, out io.Writer) (err error) {
	var all httpapi.Schedules
	if err := c.call(ctx, http.MethodGet, "/schedules", nil, &all); err != nil {
		return err
	}
	var t table
	var notes string
	t.row("SCHEDULE", "QUEUE", "CRON", "ZONE", "NEXT", "LAST JOB", "SET BY")
	for _, s := range all.Schedules {
		by := "the file"
		if s.Created != nil {
			by = s.Created.By
		}
		t.row(s.Name, s.Queue, s.Cron, cmp.Or(s.Zone, "-"), nextTick(s.Next), cmp.Or(s.LastJob, "-"), by)
		if s.Paused != nil {
			notes += reject.Printable(describeMark(s.Name+" is paused", s.Paused)) + "\n"
		}
		if s.Problem != "" {
			notes += reject.Printable(s.Name+": "+s.Problem) + "\n"
		}
		if c.JSON {
			err = cmp.Or(err, printJSON(out, s))
		}
	}
	if !c.JSON {
		_, err = io.WriteString(out, t.String()+notes)
	}
	return err
}

// nextTick is a cell of a table.
func nextTick(at time.Time) any {
	if at.IsZero() {
		return "-"
	}
	return at
}

type scheduleFlags struct {
	queueFileFlags
	Name string `arg:"" help:"The schedule."`
	JSON bool   `help:"Print the outcome as a JSON object."`
}

func (f *scheduleFlags) path(rest string) string {
	return "/schedules/" + url.PathEscape(f.Name) + rest
}

// change makes a call, and says that the schedule is now so.
func (f *scheduleFlags) change(ctx context.Context, out io.Writer, method, rest string, body any, so string) error {
	if err := f.call(ctx, method, f.path(rest), body, nil); err != nil {
		return err
	}
	if f.JSON {
		return printJSON(out, map[string]string{"name": f.Name, "outcome": so})
	}
	_, err := fmt.Fprintln(out, f.Name, "is", so)
	return err
}

type setScheduleCommand struct {
	scheduleFlags
	Settings string `arg:"" help:"As in the queue file, such as '{cron: \"30 1 * * *\", queue: mail}'."`
}

func (c *setScheduleCommand) Run(ctx context.Context, out io.Writer, command *kong.Context) error {
	if command.Selected().Name == "edit" {
		return c.change(ctx, out, http.MethodPatch, "", []byte(c.Settings), "changed")
	}
	return c.change(ctx, out, http.MethodPut, "", []byte(c.Settings), "set")
}

type pauseScheduleCommand struct {
	scheduleFlags
	Reason string `help:"Shown in the list." placeholder:"TEXT"`
}

func (c *pauseScheduleCommand) Run(ctx context.Context, out io.Writer, command *kong.Context) error {
	verb := command.Selected().Name
	return c.change(ctx, out, http.MethodPost, "/"+verb, httpapi.Reason{Reason: c.Reason}, verb+"d")
}

type dropScheduleCommand struct{ scheduleFlags }

func (c *dropScheduleCommand) Run(ctx context.Context, out io.Writer) error {
	return c.change(ctx, out, http.MethodDelete, "", nil, "deleted")
}

type runScheduleCommand struct{ scheduleFlags }

func (c *runScheduleCommand) Run(ctx context.Context, out io.Writer) error {
	var added httpapi.Added
	if err := c.call(ctx, http.MethodPost, c.path("/run"), nil, &added); err != nil {
		return err
	}
	if c.JSON {
		return printJSON(out, added)
	}
	_, err := fmt.Fprintln(out, added.ID)
	return err
}
