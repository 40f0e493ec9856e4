package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"example.com/weir/internal/admin/httpapi"
	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/base/secret"
	"example.com/weir/internal/jobs/service"
	"example.com/weir/internal/storage/backend"
	"example.com/weir/profiles"
)

type rescaleQueueCommand struct {
	queueFlags
	Partitions int  `required:"" help:"The new count." placeholder:"N"`
	JSON       bool `help:"Print a JSON object."`
}

func (c *rescaleQueueCommand) Run(ctx context.Context, out io.Writer) error {
	var moved service.Moved
	err := c.withClient(ctx, func(ctx context.Context, a *apiClient) error {
		return a.call(ctx, http.MethodPost, c.path("/rescale"), httpapi.Rescale{Partitions: c.Partitions}, &moved)
	})
	if err != nil {
		return err
	}
	if c.JSON {
		return printJSON(out, moved)
	}
	_, err = fmt.Fprintf(out, "%s now has %s; if its file gives `partitions`, set that to match\n",
		moved.Queue, english.Plural(moved.Partitions, "partition", ""))
	return err
}

type transferCommand struct {
	File   string   `arg:"" help:"The queue file."`
	Queues []string `arg:"" optional:"" name:"queue" help:"Only these queues."`
	JSON   bool     `help:"Print one JSON object a line."`

	ToData        string   `group:"Target" help:"To the embedded log in this data folder." placeholder:"DIR"`
	ToDatabase    string   `group:"Target" help:"To this database. Prefer the variable if it has a password." placeholder:"URL"`
	ToBrokers     []string `group:"Target" help:"To these brokers, with the other flags for Kafka." placeholder:"HOST:PORT"`
	ToTopicPrefix string   `group:"Target" help:"The topic prefix there. Default: --topic-prefix." placeholder:"NAME"`
	stateFlags
}

func (c *transferCommand) Run(ctx context.Context, out io.Writer) error {
	config, err := profiles.LoadQueues(c.File)
	if err != nil {
		return err
	}
	from := backend.WithDefaults(c.options(&terminal{}).Options, config.Dir)
	to, err := c.target(from)
	if err != nil {
		return err
	}
	if _, err := os.Stat(backend.EmbeddedDir(from.Data)); err != nil && !backend.IsShared(from) {
		return errs.Newf(errs.ErrMistake, "%s has no queues; say where they are with --data, --database or --brokers",
			backend.Place(from))
	}
	if !backend.IsShared(from) && backend.Place(from) == backend.Place(to) {
		return errs.Newf(errs.ErrMistake, "the queues are in %s already", backend.Place(to))
	}
	var moved []service.Moved
	err = withQueuesOn(ctx, config, from, func(ctx context.Context, source *service.Service) error {
		return withQueuesOn(ctx, config, to, func(ctx context.Context, target *service.Service) (err error) {
			moved, err = source.Transfer(ctx, target, c.Queues, service.LocalUser())
			return err
		})
	})
	if errors.Is(err, errs.ErrConflict) || errors.Is(err, errs.ErrInvalid) || errors.Is(err, errs.ErrNotFound) {
		return errs.Mark(err, errs.ErrMistake)
	}
	if err != nil {
		return err
	}
	return c.print(out, moved, backend.Place(to))
}

// target returns the options for the back end that the queues go to.
func (c *transferCommand) target(from backend.Options) (backend.Options, error) {
	named := 0
	for _, given := range []bool{c.ToData != "", c.ToDatabase != "", len(c.ToBrokers) > 0} {
		if given {
			named++
		}
	}
	if named != 1 {
		return from, errs.Newf(errs.ErrMistake, "say where to, with one of --to-data, --to-database and --to-brokers")
	}
	to := from
	to.Data = cmp.Or(c.ToData, from.Data)
	to.Database = secret.Text(c.ToDatabase)
	to.Kafka.Brokers = c.ToBrokers
	to.Kafka.TopicPrefix = cmp.Or(c.ToTopicPrefix, from.Kafka.TopicPrefix)
	return to, nil
}

func (c *transferCommand) print(out io.Writer, moved []service.Moved, place string) (err error) {
	var t table
	t.row("QUEUE", "PARTITIONS", "JOBS COPIED")
	for _, m := range moved {
		t.row(m.Queue, m.Partitions, humanize.Comma(m.Jobs))
		if c.JSON {
			err = cmp.Or(err, printJSON(out, m))
		}
	}
	if !c.JSON {
		_, err = fmt.Fprintf(out, "%sThey are now on %s. Run their workers and producers there.\n", t.String(), place)
	}
	return err
}

// withQueuesOn calls use with the queues on a log that this process opens for itself.
func withQueuesOn(
	ctx context.Context, config *profiles.Queues, o backend.Options, use func(context.Context, *service.Service) error,
) error {
	o, removeCache, err := backend.WithOwnCache(o)
	if err != nil {
		return err
	}
	defer removeCache()
	queues, err := service.New(config, o)
	if err != nil {
		return err
	}
	opened := false
	err = backend.With(ctx, o, "operator", false, func(b *backend.Backend) error {
		opened = true
		return queues.With(ctx, b, func(ctx context.Context) error { return use(ctx, queues) })
	})
	if !opened && errors.Is(err, backend.ErrLogInUse) {
		return errs.Newf(errs.ErrMistake, "another process has %s; stop it for the transfer", backend.Place(o))
	}
	return err
}
