package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"example.com/weir/internal/admin/httpapi"
	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/jobs/service"
	"example.com/weir/internal/record/reject"
)

// callAndCheck is callAndReport for a call after which the queue should run. If it does not, that says why.
func (f *queueFlags) callAndCheck(
	ctx context.Context, out io.Writer, method, path string, body any, done string,
) error {
	return f.withClient(ctx, func(ctx context.Context, a *apiClient) error {
		if err := a.call(ctx, method, path, body, nil); err != nil {
			return err
		}
		asking, stop := context.WithTimeout(ctx, 5*time.Second)
		defer stop()
		var s service.Status
		_ = a.call(asking, http.MethodGet, f.path(""), nil, &s) // the change is made, whatever becomes of this
		but := cmp.Or(describeState(&s), describeMark(s.Name+" is held", s.HeldAlone),
			describeMark("all queues are held", s.Held))
		if but != "" {
			done += ", but " + reject.Printable(but)
		}
		_, err := fmt.Fprintln(out, done)
		return err
	})
}

type switchCommand struct {
	queueFlags
	Reason string `help:"Shown in the status." placeholder:"TEXT"`
}

func (c *switchCommand) Run(ctx context.Context, out io.Writer, command *kong.Context) error {
	verb := command.Selected().Name
	done := fmt.Sprintf("%s is %sd", c.Queue, verb)
	call := c.callAndReport
	if verb == "resume" || verb == "enable" {
		call = c.callAndCheck
	}
	return call(ctx, out, http.MethodPost, c.path("/"+verb), httpapi.Reason{Reason: c.Reason}, done)
}

type holdCommand struct {
	queueFileFlags
	Queue  *string `arg:"" optional:"" help:"Only this queue."`
	Reason string  `help:"Shown in the status." placeholder:"TEXT"`
}

func (c *holdCommand) Run(ctx context.Context, out io.Writer, command *kong.Context) error {
	release := command.Selected().Name == "release"
	why := httpapi.Reason{Reason: c.Reason}
	if c.Queue == nil && release {
		return c.releaseAll(ctx, out)
	}
	if c.Queue == nil {
		return c.callAndReport(ctx, out, http.MethodPut, "/hold", why, "the queues are held")
	}
	one := queueFlags{c.queueFileFlags, *c.Queue}
	if one.Queue == "" { // as from a variable that is not set
		return errs.Newf(errs.ErrMistake, "the queue's name is empty; for all queues, leave it out")
	}
	if release {
		return one.callAndCheck(ctx, out, http.MethodDelete, one.path("/hold"), nil, one.Queue+" is released")
	}
	return one.callAndReport(ctx, out, http.MethodPut, one.path("/hold"), why, one.Queue+" is held")
}

// releaseAll ends the hold of all queues, and names those that have one of their own.
func (c *holdCommand) releaseAll(ctx context.Context, out io.Writer) error {
	return c.withClient(ctx, func(ctx context.Context, a *apiClient) error {
		if err := a.call(ctx, http.MethodDelete, "/hold", nil, nil); err != nil {
			return err
		}
		asking, stop := context.WithTimeout(ctx, 5*time.Second)
		defer stop()
		var all httpapi.Statuses
		_ = a.call(asking, http.MethodGet, "/queues", nil, &all) // the hold has ended, whatever becomes of this
		done := "the queues are released"
		for _, s := range all.Queues {
			if s.HeldAlone != nil {
				done += "\n" + reject.Printable(describeMark(s.Name+" is still held", s.HeldAlone))
			}
		}
		_, err := fmt.Fprintln(out, done)
		return err
	})
}

type createQueueCommand struct {
	queueFlags
	Settings string `arg:"" help:"As in the queue file, such as '{handler: mail, threads: 2}'."`
}

func (c *createQueueCommand) Run(ctx context.Context, out io.Writer) error {
	return c.callAndCheck(ctx, out, http.MethodPut, c.path(""), []byte(c.Settings), c.Queue+" is created")
}

type changeQueueCommand struct {
	queueFlags
	Settings string `arg:"" help:"Those to change, such as '{threads: 4}'. The rest stay, and null restores the file's value or the default."`
}

func (c *changeQueueCommand) Run(ctx context.Context, out io.Writer) error {
	return c.callAndCheck(ctx, out, http.MethodPatch, c.path(""), []byte(c.Settings), c.Queue+" is changed")
}

type dropQueueCommand struct{ queueFlags }

func (c *dropQueueCommand) Run(ctx context.Context, out io.Writer) error {
	return c.callAndReport(ctx, out, http.MethodDelete, c.path(""), nil, c.Queue+" is deleted")
}

type changesCommand struct {
	queueFlags
	JSON bool `help:"Print one JSON object a line."`
}

func (c *changesCommand) Run(ctx context.Context, out io.Writer) (err error) {
	var history httpapi.Changes
	if err := c.call(ctx, http.MethodGet, c.path("/changes"), nil, &history); err != nil {
		return err
	}
	var t table
	t.row("AT", "BY", "CHANGE", "DETAILS")
	for _, change := range history.Changes {
		what := change.Action
		if change.Schedule != "" {
			what += " schedule " + change.Schedule
		} else if change.Queue == "" {
			what += " all queues"
		}
		t.row(change.At, change.By, what, cmp.Or(describeSettings(change.Settings), change.Reason, "-"))
		if c.JSON {
			err = cmp.Or(err, printJSON(out, change))
		}
	}
	if !c.JSON {
		_, err = io.WriteString(out, t.String())
	}
	return err
}

func describeSettings(changes []service.SettingChange) string {
	var parts []string
	for _, s := range changes {
		switch {
		case s.From == nil:
			parts = append(parts, fmt.Sprintf("%s: %s", s.Key, s.To))
		case s.To == nil:
			parts = append(parts, fmt.Sprintf("%s: no longer %s", s.Key, s.From))
		default:
			parts = append(parts, fmt.Sprintf("%s: %s to %s", s.Key, s.From, s.To))
		}
	}
	return strings.Join(parts, "; ")
}
