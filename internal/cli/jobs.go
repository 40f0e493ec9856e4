package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"example.com/weir/internal/admin/httpapi"
	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/jobs/service"
)

type whenFlags struct {
	RunAt string `help:"When to run, such as 2026-03-01T09:30:00+01:00. With no zone, UTC." placeholder:"TIME"`
	Delay string `help:"Or how long from now, such as 90s, 4h or 2d." placeholder:"TIME"`
}

// readArgs takes JSON, or - for standard input.
func readArgs(text string) (args json.RawMessage, err error) {
	const most = 1_000_000_000
	args = []byte(text)
	if text == "-" {
		text := transform.NewReader(os.Stdin, unicode.BOMOverride(transform.Nop))
		args, err = io.ReadAll(io.LimitReader(text, most+1))
	}
	switch {
	case err != nil || text == "":
		return nil, err
	case len(args) > most:
		return nil, errs.Newf(errs.ErrMistake, "the arguments are over the limit of 1 GB")
	case !json.Valid(args):
		return nil, errs.Newf(errs.ErrMistake, "the arguments are not JSON: %w", json.Unmarshal(args, &struct{}{}))
	}
	return args, nil
}

type addJobCommand struct {
	queueFlags
	Args     string `arg:"" optional:"" help:"The job's arguments as JSON, or - to read them from standard input."`
	ID       string `help:"Its id. Adding the same id and key again adds nothing."`
	Key      string `help:"Jobs with one key run one at a time, in order."`
	Label    string `help:"To find it by."`
	Priority int    `help:"The highest runs first. Default: 0." placeholder:"N"`
	Handler  string `help:"For the standard queue." placeholder:"NAME"`
	Loader   string `help:"Takes the arguments as a reference, to read afresh at each attempt." placeholder:"NAME"`
	As       string `help:"One of the queue's identities to run for." placeholder:"NAME"`
	Replace  bool   `help:"Take the place of a waiting job with this id and key."`
	Schedule string `help:"A recurrence on which it then repeats, such as daily-at-8." placeholder:"NAME"`
	whenFlags
	JSON bool `help:"Print the id as a JSON object."`
}

func (c *addJobCommand) Run(ctx context.Context, out io.Writer) error {
	args, err := readArgs(c.Args)
	if err != nil {
		return err
	}
	job := httpapi.NewJob{
		Args:     args,
		ID:       c.ID,
		Key:      c.Key,
		Label:    c.Label,
		Priority: c.Priority,
		Handler:  c.Handler,
		Loader:   c.Loader,
		As:       c.As,
		Replace:  c.Replace,
		Schedule: c.Schedule,
		When:     httpapi.When(c.whenFlags),
	}
	return c.withClient(ctx, func(ctx context.Context, a *apiClient) error {
		response, err := a.open(ctx, http.MethodPost, c.path("/jobs"), job)
		if err != nil {
			return err
		}
		var added httpapi.Added
		if err := errors.Join(json.NewDecoder(response.Body).Decode(&added), response.Body.Close()); err != nil {
			return err
		}
		if response.StatusCode == http.StatusOK {
			fmt.Fprintln(os.Stderr, "the queue has that job already, so nothing was added")
		}
		if c.JSON {
			return printJSON(out, added)
		}
		_, err = fmt.Fprintln(out, added.ID)
		return err
	})
}

type jobFilterFlags struct {
	State   []string `group:"Picking jobs" help:"Any of delayed, ready, running, retrying, done, broken and cancelled."`
	Key     string   `group:"Picking jobs" help:"With this key."`
	Label   string   `group:"Picking jobs" help:"With this label."`
	Handler string   `group:"Picking jobs" help:"With this handler." placeholder:"NAME"`
	Text    string   `group:"Picking jobs" help:"With this in the id, key, label, arguments or an error."`
}

func (f *jobFilterFlags) query() url.Values {
	query := url.Values{}
	filters := map[string]string{
		"state": strings.Join(f.State, ","), "key": f.Key, "label": f.Label, "handler": f.Handler, "text": f.Text,
	}
	for name, value := range filters {
		if value != "" {
			query.Set(name, value)
		}
	}
	return query
}

type listJobsCommand struct {
	queueFlags
	jobFilterFlags
	Limit int  `help:"At most this many. 0 is all." default:"100"`
	JSON  bool `help:"Print one JSON object a line."`
}

func (c *listJobsCommand) Run(ctx context.Context, out io.Writer) error {
	return c.withClient(ctx, func(ctx context.Context, a *apiClient) (err error) {
		query := c.query()
		for listed := 0; ; {
			var page service.Page
			query.Set("limit", fmt.Sprint(min(cmp.Or(c.Limit, listed+service.MaxListed)-listed, service.MaxListed)))
			if err := a.call(ctx, http.MethodGet, c.path("/jobs?"+query.Encode()), nil, &page); err != nil {
				return err
			}
			err = c.print(out, page.Jobs, listed == 0)
			listed += len(page.Jobs)
			if err != nil || page.Next == (machine.Position{}) {
				return err
			}
			if listed == c.Limit && c.Limit > 0 {
				fmt.Fprintln(os.Stderr, "there may be more; see --limit")
				return nil
			}
			cursor, _ := page.Next.MarshalText() // cannot fail
			query.Set("from", string(cursor))
		}
	})
}

func (c *listJobsCommand) print(out io.Writer, page []machine.Job, first bool) (err error) {
	var t table
	if first && len(page) > 0 {
		t.row("ID", "STATE", "KEY", "LABEL", "ATTEMPTS", "RUN AT", "ERROR")
	}
	for _, j := range page {
		line, _, _ := strings.Cut(j.Error, "\n")
		at := cmp.Or(j.RunAt, j.EnqueuedAt)
		t.row(j.ID, j.State, cmp.Or(j.Key, "-"), cmp.Or(j.Label, "-"), j.Attempts, at, fmt.Sprintf("%.80s", line))
		if c.JSON {
			err = cmp.Or(err, printJSON(out, j))
		}
	}
	if !c.JSON {
		_, err = io.WriteString(out, t.String())
	}
	return err
}

type jobFlags struct {
	queueFlags
	ID  string `arg:"" help:"The job's id."`
	Key string `help:"Its key, if jobs with other keys have the same id."`
}

func (f *jobFlags) jobPath() string {
	return f.path("/jobs/" + url.PathEscape(f.ID) + "?" + (&jobFilterFlags{Key: f.Key}).query().Encode())
}

type showJobCommand struct {
	jobFlags
	JSON bool `help:"Print it as one JSON object."`
}

func (c *showJobCommand) Run(ctx context.Context, out io.Writer) error {
	var j machine.Job
	if err := c.call(ctx, http.MethodGet, c.jobPath(), nil, &j); err != nil {
		return err
	}
	if c.JSON {
		return printJSON(out, j)
	}
	state, args := string(j.State), string(j.Args)
	if j.Blocked {
		state += ", behind an earlier job with its key"
	}
	if j.Large.Name != "" {
		args = fmt.Sprintf("%s in the repository, as %s", humanize.Bytes(uint64(j.Large.Bytes)), j.Large.Name)
	}
	var t table
	for _, row := range [][2]any{
		{"id", j.ID}, {"state", state}, {"key", j.Key}, {"label", j.Label}, {"priority", j.Priority},
		{"handler", j.Handler}, {"loader", j.Loader}, {"args", args}, {"schedule", j.Schedule},
		{"enqueued by", j.By}, {"as", j.As}, {"enqueued", j.EnqueuedAt}, {"run at", cmp.Or(j.RunAt, j.EnqueuedAt)},
		{"started", j.StartedAt}, {"finished", j.FinishedAt},
		{"attempts", j.Attempts}, {"worker", j.Worker}, {"result", string(j.Result)},
	} {
		if row[1] != "" {
			t.row(row[:]...)
		}
	}
	for _, f := range j.Failures {
		t.row(fmt.Sprint("attempt ", f.Attempt), f.At.Format(time.RFC3339)+" "+f.Error)
	}
	_, err := io.WriteString(out, t.String())
	return err
}

type editJobCommand struct {
	jobFlags
	Args     string  `help:"New arguments as JSON, or - to read them from standard input." placeholder:"JSON"`
	Label    *string `help:"A new label."`
	Priority *int    `help:"A new priority." placeholder:"N"`
	whenFlags
}

func (c *editJobCommand) Run(ctx context.Context, out io.Writer) error {
	args, err := readArgs(c.Args)
	if err != nil {
		return err
	}
	change := httpapi.Change{Args: args, Label: c.Label, Priority: c.Priority, When: httpapi.When(c.whenFlags)}
	return c.callAndReport(ctx, out, http.MethodPatch, c.jobPath(), change, "edited 1 job")
}

type actCommand struct {
	queueFlags
	IDs []string `arg:"" optional:"" name:"id" sep:"none" help:"The jobs' ids. Or pick jobs by the flags."`
	jobFilterFlags
	Next bool `group:"Picking jobs" help:"The one that would run next."`
	All  bool `group:"Picking jobs" help:"All that this can apply to."`
}

type moveCommand struct {
	actCommand
	To string `required:"" help:"The queue to move them to." placeholder:"QUEUE"`
}

type purgeCommand struct{ queueFlags }

func (c *actCommand) Run(ctx context.Context, out io.Writer, command *kong.Context) error {
	return c.act(ctx, out, machine.Verb(command.Selected().Name), "")
}

func (c *moveCommand) Run(ctx context.Context, out io.Writer) error {
	return c.act(ctx, out, machine.Move, c.To)
}

func (c *purgeCommand) Run(ctx context.Context, out io.Writer, command *kong.Context) error {
	states := []string{"delayed", "ready", "retrying", "broken"}
	if command.Selected().Name == "clear-log" {
		states = []string{"done", "cancelled"}
	}
	matching := actCommand{queueFlags: c.queueFlags, jobFilterFlags: jobFilterFlags{State: states}}
	return matching.act(ctx, out, machine.Delete, "")
}

func (c *actCommand) act(ctx context.Context, out io.Writer, verb machine.Verb, to string) error {
	query := c.query()
	ways := 0 // of choosing the jobs
	for _, given := range []bool{len(query) > 0 || len(c.IDs) > 0, c.Next, c.All} {
		if given {
			ways++
		}
	}
	if ways != 1 || slices.Contains(c.IDs, "") {
		return errs.Newf(errs.ErrMistake,
			"give ids, or pick jobs with --state, --key, --label, --handler or --text, or else give --next or --all")
	}
	method, suffix := http.MethodPost, "/"+string(verb)
	if verb == machine.Delete {
		method, suffix = http.MethodDelete, ""
	}
	var total service.Acted
	err := c.withClient(ctx, func(ctx context.Context, a *apiClient) (err error) {
		if c.Next {
			var j machine.Job
			err = a.call(ctx, http.MethodGet, c.path("/next"), nil, &j)
			c.IDs, query = []string{j.ID}, (&jobFilterFlags{Key: j.Key}).query()
		} else if c.IDs == nil {
			c.IDs = []string{""}
			query.Set("all", "true")
		}
		for i := 0; err == nil && i < len(c.IDs); i++ {
			var acted service.Acted
			jobs := strings.TrimSuffix("/jobs/"+url.PathEscape(c.IDs[i]), "/")
			err = a.call(ctx, method, c.path(jobs+suffix+"?"+query.Encode()), httpapi.Change{To: to}, &acted)
			total = service.Acted{Changed: total.Changed + acted.Changed, Refused: acted.Refused, Reason: acted.Reason}
		}
		return err
	})
	if err == nil || total.Changed > 0 {
		fmt.Fprintf(out, "%s %s\n", verb.Past(), english.Plural(total.Changed, "job", ""))
	}
	if total.Refused > 0 {
		return fmt.Errorf("%s could not be %s; %s", english.Plural(total.Refused, "job", ""), verb.Past(), total.Reason)
	}
	return err
}
