package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"example.com/weir/internal/admin/httpapi"
	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/jobs/service"
	"example.com/weir/internal/record/reject"
)

type queueCommand struct {
	Add  addJobCommand   `cmd:"" group:"Jobs" help:"Add a job, and print its id."`
	List listJobsCommand `cmd:"" group:"Jobs" help:"List or search jobs, finished ones too."`
	Show showJobCommand  `cmd:"" group:"Jobs" help:"Show a job, with the reason for each failed attempt."`
	Edit editJobCommand  `cmd:"" group:"Jobs" help:"Change a job that is waiting or broken."`

	Cancel actCommand  `cmd:"" group:"Jobs" help:"Cancel waiting jobs."`
	Retry  actCommand  `cmd:"" group:"Jobs" help:"Give broken jobs their attempts again, or end a backoff."`
	Run    actCommand  `cmd:"" group:"Jobs" help:"Start jobs now, even in a queue that is paused or held."`
	Move   moveCommand `cmd:"" group:"Jobs" help:"Move waiting or broken jobs to another queue."`
	Delete actCommand  `cmd:"" group:"Jobs" help:"Delete jobs that are not running."`

	Status    queueStatusCommand `cmd:"" group:"Queues" help:"Show each queue's state and counts."`
	Schedules queueStatusCommand `cmd:"" group:"Queues" help:"Show the schedules and their next ticks."`
	Trace     traceJobsCommand   `cmd:"" group:"Queues" help:"Show what happens to jobs, until stopped."`
	Pause     switchCommand      `cmd:"" group:"Queues" help:"Start no more of a queue's jobs."`
	Resume    switchCommand      `cmd:"" group:"Queues" help:"End a pause."`
	Disable   switchCommand      `cmd:"" group:"Queues" help:"Pause a queue, and stop its schedules too."`
	Enable    switchCommand      `cmd:"" group:"Queues" help:"Undo disable and pause."`
	Purge     purgeCommand       `cmd:"" group:"Queues" help:"Delete all jobs that are waiting or broken."`
	ClearLog  purgeCommand       `cmd:"" group:"Queues" help:"Delete the history of done and cancelled jobs."`
	Create    createQueueCommand `cmd:"" group:"Queues" help:"Create a queue without a change to the file."`
	Change    changeQueueCommand `cmd:"" group:"Queues" help:"Change some settings of a queue, with no restart."`
	Changes   changesCommand     `cmd:"" group:"Queues" help:"Show who has changed what of a queue and its schedules."`
	Drop      dropQueueCommand   `cmd:"" group:"Queues" help:"Delete an empty queue."`
	Hold      holdCommand        `cmd:"" group:"Queues" help:"Park the new jobs of one queue or of all, and let none become due."`
	Release   holdCommand        `cmd:"" group:"Queues" help:"End the hold. Parked jobs run in order."`

	Rescale  rescaleQueueCommand `cmd:"" group:"Queues" help:"Change a queue's partition count, while it takes new jobs."`
	Transfer transferCommand     `cmd:"" group:"Queues" help:"Move queues with all their jobs to another back end."`
}

type queueFileFlags struct {
	File string `arg:"" help:"The queue file. With --server it is not read."`
	stateFlags
	serverFlags
}

func (f *queueFileFlags) withClient(ctx context.Context, use func(context.Context, *apiClient) error) error {
	return withAPI(ctx, f.serverFlags, f.options(&terminal{}).Options, f.File, use)
}

func (f *queueFileFlags) call(ctx context.Context, method, path string, body, into any) error {
	return f.withClient(
		ctx,
		func(ctx context.Context, a *apiClient) error { return a.call(ctx, method, path, body, into) },
	)
}

type queueFlags struct {
	queueFileFlags
	Queue string `arg:"" help:"The queue."`
}

func (f *queueFlags) path(rest string) string { return "/queues/" + url.PathEscape(f.Queue) + rest }

// callAndReport makes a call, and says that it was done.
func (f *queueFileFlags) callAndReport(
	ctx context.Context,
	out io.Writer,
	method, path string,
	body any,
	done string,
) error {
	err := f.call(ctx, method, path, body, nil)
	if err == nil {
		_, err = fmt.Fprintln(out, done)
	}
	return err
}

type queueStatusCommand struct {
	queueFileFlags
	Queue string `arg:"" optional:"" help:"Only this queue."`
	JSON  bool   `help:"Print one JSON object a line."`
}

func (c *queueStatusCommand) Run(ctx context.Context, out io.Writer, command *kong.Context) (err error) {
	var all httpapi.Statuses
	if c.Queue == "" {
		err = c.call(ctx, http.MethodGet, "/queues", nil, &all)
	} else {
		all.Queues = make([]service.Status, 1)
		err = c.call(ctx, http.MethodGet, "/queues/"+url.PathEscape(c.Queue), nil, &all.Queues[0])
	}
	if err != nil {
		return err
	}
	if command.Selected().Name == "schedules" {
		return c.printSchedules(out, all.Queues)
	}
	var t table
	var notes []string
	t.row("QUEUE", "STATE", "READY", "DELAYED", "RETRYING", "RUNNING", "BROKEN", "DONE", "THREADS", "RATE")
	for _, s := range all.Queues {
		if c.JSON {
			err = cmp.Or(err, printJSON(out, s))
		}
		n := s.Counts
		t.row(
			s.Name,
			s.State,
			n.Ready,
			n.Delayed,
			n.Retrying,
			n.Running,
			n.Broken,
			n.Done,
			s.Threads,
			describeRates(s.Rate, s.RatePerKey),
		)
		held := describeMark("All queues are held", s.Held)
		notes = append(notes, held, describeMark(s.Name+" is held", s.HeldAlone), describeState(&s))
		notes = append(notes, s.Missing, s.IntakeError)
		for _, log := range s.Logs {
			if log.Trouble != "" {
				notes = append(notes, fmt.Sprintf("the %s log of %s has lines that wait (%d): %s",
					log.Log, s.Name, log.Lines, log.Trouble))
			}
		}
		if s.Created == nil && len(s.Given) > 0 {
			notes = append(notes, fmt.Sprintf("%s does not have its file's %s; see `weir queue changes`",
				s.Name, strings.Join(slices.Sorted(maps.Keys(s.Given)), ", ")))
		}
	}
	if !c.JSON {
		_, err = io.WriteString(out, t.String())
		for _, note := range slices.Compact(slices.Sorted(slices.Values(notes))) {
			if note != "" {
				fmt.Fprintln(out, reject.Printable(note))
			}
		}
	}
	return err
}

// describeState says why a queue starts no jobs, if there is a reason.
func describeState(s *service.Status) string {
	if s.State == service.NoHandler {
		return describeMark(s.Name+" has no handler", s.Because)
	}
	return describeMark(fmt.Sprint(s.Name, " is ", s.State), s.Because)
}

func describeMark(what string, m *service.Control) string {
	if m == nil {
		return ""
	}
	if m.By != "" {
		what += fmt.Sprintf(", by %s since %s", m.By, m.At.Format(time.RFC3339))
	}
	return strings.TrimSuffix(what+": "+m.Text, ": ")
}

func (c *queueStatusCommand) printSchedules(out io.Writer, all []service.Status) (err error) {
	var t table
	t.row("SCHEDULE", "QUEUE", "CRON", "NEXT", "LAST JOB")
	for _, q := range all {
		for _, s := range q.Schedules {
			t.row(s.Name, s.Queue, s.Cron, nextTick(s.Next), cmp.Or(s.LastJob, "-"))
			if c.JSON {
				err = cmp.Or(err, printJSON(out, s))
			}
		}
	}
	if !c.JSON {
		_, err = io.WriteString(out, t.String())
	}
	return err
}

type traceJobsCommand struct {
	queueFileFlags
	Queue   string `arg:"" optional:"" help:"Only this queue."`
	Handler string `help:"Only this handler." placeholder:"NAME"`
	JSON    bool   `help:"Print one JSON object a line."`
}

func (c *traceJobsCommand) Run(ctx context.Context, out io.Writer) error {
	began := func() { fmt.Fprintln(os.Stderr, "tracing until stopped") }
	show := func(e machine.Event) error {
		if c.JSON {
			return printJSON(out, e)
		}
		line := fmt.Sprintf("%s %s %s %s", e.At.Format("15:04:05.000"), e.Queue, e.ID, e.Event)
		if e.Attempt > 0 {
			line += fmt.Sprintf(", attempt %d on %s", e.Attempt, e.Worker)
		}
		_, err := fmt.Fprintln(out, reject.Printable(strings.TrimSuffix(line+": "+e.Error, ": ")))
		return err
	}
	err := c.withClient(ctx, func(ctx context.Context, a *apiClient) error {
		if a.alone {
			return errs.Newf(errs.ErrMistake, "nothing is running to trace; start `weir serve` first")
		}
		if a.queues != nil {
			return a.queues.Trace(ctx, c.Queue, c.Handler, began, show)
		}
		query := url.Values{"queue": {c.Queue}, "handler": {c.Handler}}
		response, err := a.open(ctx, http.MethodGet, "/events?"+query.Encode(), nil)
		if err != nil {
			return err
		}
		defer func() { _ = response.Body.Close() }()
		began()
		for decoder := json.NewDecoder(response.Body); err == nil; {
			var e machine.Event
			if err = decoder.Decode(&e); err != nil {
				return fmt.Errorf("the server ended the trace: %w", err)
			}
			err = show(e)
		}
		return err
	})
	if ctx.Err() != nil {
		return nil //nolint:nilerr // it runs until it is stopped
	}
	return err
}
