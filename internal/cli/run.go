package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"

	"example.com/weir/internal/admin/inspect"
	"example.com/weir/internal/node"
	"example.com/weir/profiles"
)

// batchFlags are what run and collector share.
type batchFlags struct {
	Workflow string `arg:"" help:"The workflow file."`
	JSON     bool   `help:"Print the summary as one JSON object."`
	Watch    bool   `help:"Keep collecting until stopped, with a summary for each batch."`
	Flush    bool   `help:"Close every open session and window at the end of the batch."`
	afreshFlag
	GiveUp string `help:"End the open batch without the rest of this half-read file." placeholder:"FILE"`
	nodeFlags
}

type collectFunc func(*node.Workflow, context.Context, node.Options, node.Batches) (inspect.Summary, error)

func (f *batchFlags) collect(ctx context.Context, out io.Writer, collect collectFunc, b node.Batches) error {
	w, err := node.Load(f.Workflow)
	if err != nil {
		return err
	}
	t := &terminal{}
	o := f.options(t)
	if !f.Watch {
		o.Progress = t.progress()
	}
	o.StartAfresh = f.StartAfresh
	b.Watch = f.Watch
	b.Flush = f.Flush
	b.GiveUp = f.GiveUp
	b.Done = func(s inspect.Summary) { // the work goes on with nobody to read of it
		if f.JSON {
			_ = printJSON(out, s)
		} else {
			fmt.Fprintln(out, s)
		}
	}
	summary, err := collect(w, ctx, o, b)
	t.done()
	if f.Watch || (err != nil && summary == inspect.Summary{}) {
		return err
	}
	return cmp.Or(err, printSummary(out, f.Workflow, f.JSON, "", summary))
}

type runCommand struct {
	batchFlags
	File    string      `arg:"" optional:"" help:"For --dry-run: the file to read, in place of collect.from."`
	DryRun  bool        `help:"Show what would be written and rejected, and store nothing."`
	Lines   int         `help:"For --dry-run: how much of each output to show. 0 is all." default:"20"`
	Workers workerRange `group:"Cluster" help:"Run this many worker processes, such as 3, or 1..8 to follow the backlog." placeholder:"MIN..MAX"`
}

func (c *runCommand) Run(ctx context.Context, out io.Writer) error {
	if c.DryRun {
		return c.dryRun(ctx, out)
	}
	var b node.Batches
	if c.Workers.most > 0 {
		b.Workers = &node.Workers{Min: c.Workers.least, Max: c.Workers.most, Run: c.runWorkerProcess}
	}
	return c.collect(ctx, out, (*node.Workflow).Run, b)
}

type collectorCommand struct {
	batchFlags
	Wait bool `help:"Return only when the output is published."`
}

func (c *collectorCommand) Run(ctx context.Context, out io.Writer) error {
	return c.collect(ctx, out, (*node.Workflow).Collect, node.Batches{NoWait: !c.Wait})
}

type workerCommand struct {
	Files []string `arg:"" help:"Workflow files and queue files."`
	nodeFlags
	UntilStdinCloses bool `hidden:""`
	StopOnFailure    bool `hidden:""`
}

func (c *workerCommand) Run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if c.UntilStdinCloses {
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin)
			stop()
		}()
	}
	o := c.options(&terminal{})
	o.StopOnFailure = c.StopOnFailure
	return node.WorkOn(ctx, o, c.Files...)
}

type serveCommand struct {
	Files []string `arg:"" help:"Workflow files and queue files."`
	afreshFlag
	nodeFlags
}

func (c *serveCommand) Run(ctx context.Context) error {
	c.Listen = cmp.Or(c.Listen, node.DefaultListen)
	o := c.options(&terminal{})
	o.StartAfresh = c.StartAfresh
	return node.Serve(ctx, o, c.Files...)
}

type checkCommand struct {
	Workflow string `arg:"" help:"The workflow file."`
	State    bool   `help:"Also check that the file suits the stored state, as a run would."`
	stateFlags
}

func (c *checkCommand) Run(ctx context.Context, out io.Writer) error {
	if profiles.IsQueueFile(c.Workflow) {
		return describeQueues(out, c.Workflow)
	}
	w, err := node.Load(c.Workflow)
	if err == nil {
		err = w.CheckReferences()
	}
	if err == nil && c.State {
		err = w.CheckState(ctx, c.options(&terminal{}))
	}
	if err != nil {
		return err
	}
	_, err = io.WriteString(out, w.Describe(c.options(&terminal{})))
	return err
}

type rescaleCommand struct {
	Workflow     string `arg:"" help:"The workflow file."`
	Partitions   int    `arg:"" help:"The new Max Scale Factor."`
	FromEmbedded bool   `help:"Move the embedded state in the data folder to --brokers."`
	stateFlags
}

func (c *rescaleCommand) Run(ctx context.Context, out io.Writer) error {
	w, err := node.Load(c.Workflow)
	if err != nil {
		return err
	}
	rescale, where := w.Rescale, ""
	if c.FromEmbedded {
		rescale, where = w.MoveToKafka, " on Kafka"
	}
	if err := rescale(ctx, c.options(&terminal{}), c.Partitions); err != nil {
		return err
	}
	_, err = fmt.Fprintf(
		out,
		"%s now has %d partitions%s; set partition.max_scale_factor to match when it suits you\n",
		w.Name(),
		c.Partitions,
		where,
	)
	return err
}
