package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"example.com/weir/workflow"
)

// batchFlags are what run and collector share.
type batchFlags struct {
	Workflow string `arg:"" help:"The workflow file."`
	JSON     bool   `help:"Print the summary as one JSON object."`
	Watch    bool   `help:"Keep collecting until stopped, with a summary for each batch."`
	GiveUp   string `help:"End the open batch without the rest of this half-read file." placeholder:"FILE"`
	nodeFlags
}

type collectFunc func(*workflow.Workflow, context.Context, workflow.Options, workflow.Batches) (workflow.Summary, error)

func (f *batchFlags) collect(ctx context.Context, out io.Writer, collect collectFunc, b workflow.Batches) error {
	w, err := workflow.Load(f.Workflow)
	if err != nil {
		return err
	}
	t := &terminal{}
	o := f.options(t)
	if !f.Watch {
		o.Progress = t.progress()
	}
	b.Watch, b.GiveUp = f.Watch, f.GiveUp
	b.Done = func(s workflow.Summary) { _ = f.print(out, s) } // the work goes on with nobody to read of it
	summary, err := collect(w, ctx, o, b)
	t.done()
	if f.Watch || (err != nil && summary == workflow.Summary{}) {
		return err
	}
	if err = errors.Join(err, f.print(out, summary)); err != nil || !summary.HasRejects() {
		return err
	}
	fmt.Fprintf(os.Stderr, "To see what was rejected: weir rejects list %s\n", f.Workflow)
	return errRejects
}

func (f *batchFlags) print(out io.Writer, s workflow.Summary) error {
	if f.JSON {
		return json.NewEncoder(out).Encode(s)
	}
	text := s.String()
	if f.Watch {
		text += "\n"
	}
	_, err := io.WriteString(out, text)
	return err
}

type runCommand struct {
	batchFlags
	Workers workerRange `group:"Cluster" help:"Run this many worker processes, such as 3, or 1..8 to follow the backlog." placeholder:"MIN..MAX"`
}

func (c *runCommand) Run(ctx context.Context, out io.Writer) error {
	var b workflow.Batches
	if c.Workers.most > 0 {
		b.Workers = &workflow.Workers{Min: c.Workers.least, Max: c.Workers.most, Run: c.runWorkerProcess}
	}
	return c.collect(ctx, out, (*workflow.Workflow).Run, b)
}

type collectorCommand struct {
	batchFlags
	Wait bool `help:"Return only when the output is published."`
}

func (c *collectorCommand) Run(ctx context.Context, out io.Writer) error {
	return c.collect(ctx, out, (*workflow.Workflow).Collect, workflow.Batches{NoWait: !c.Wait})
}

type workerCommand struct {
	Workflows []string `arg:"" help:"The workflow files."`
	nodeFlags
	UntilStdinCloses bool `hidden:""`
}

func (c *workerCommand) Run(ctx context.Context) error {
	var workflows []*workflow.Workflow
	for _, path := range c.Workflows {
		w, err := workflow.Load(path)
		if err != nil {
			return err
		}
		workflows = append(workflows, w)
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if c.UntilStdinCloses {
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin)
			stop()
		}()
	}
	return workflow.Work(ctx, c.options(&terminal{}), workflows...)
}

type checkCommand struct {
	Workflow string `arg:"" help:"The workflow file."`
	siteFlags
}

func (c *checkCommand) Run(out io.Writer) error {
	w, err := workflow.Load(c.Workflow)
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
	siteFlags
}

func (c *rescaleCommand) Run(ctx context.Context, out io.Writer) error {
	w, err := workflow.Load(c.Workflow)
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
	_, err = fmt.Fprintf(out, "%s now has %d partitions%s; set partition.max_scale_factor to match when it suits you\n", w.Name(), c.Partitions, where)
	return err
}
