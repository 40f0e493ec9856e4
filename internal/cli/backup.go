package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"example.com/weir/internal/base/secret"
	"example.com/weir/internal/cli/backup"
	"example.com/weir/internal/engine/lineage"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/record/reject"
	"example.com/weir/internal/storage/backend"
	"example.com/weir/profiles"
)

type archiveFlags struct {
	File     string   `arg:"" help:"A workflow or queue file. The backup covers all that share its data folder."`
	Archive  string   `arg:"" help:"The backup's file."`
	Data     string   `help:"Local storage. Default: .weir beside the file." placeholder:"DIR"`
	Brokers  []string `hidden:""`
	Database string   `hidden:""`
}

// locate returns the data folder, and the workflow unless the file is of queues.
func (f *archiveFlags) locate() (data string, w *plan.Plan, err error) {
	o := backend.Options{Data: f.Data, Kafka: backend.Kafka{Brokers: f.Brokers}, Database: secret.Text(f.Database)}
	data, err = backend.StateFolder(backend.WithDefaults(o, filepath.Dir(f.File)))
	if err == nil && !profiles.IsQueueFile(f.File) {
		w, err = plan.Load(f.File)
	}
	return data, w, err
}

func checkpointOf(w *plan.Plan, checkpoints []backup.Checkpoint) *backup.Checkpoint {
	isOwn := func(s backup.Checkpoint) bool { return w != nil && s.Workflow == w.Name }
	if i := slices.IndexFunc(checkpoints, isOwn); i >= 0 {
		return &checkpoints[i]
	}
	return nil
}

func showCheckpoints(b *strings.Builder, checkpoints []backup.Checkpoint) {
	for _, s := range checkpoints {
		switch {
		case s.Moved():
			fmt.Fprintf(b, "  %s, only as it stood when it moved to Kafka\n", s.Workflow)
		case s.Head.Batch == 0:
			fmt.Fprintf(b, "  %s, before its first batch\n", s.Workflow)
		default:
			fmt.Fprintf(b, "  %s, up to batch %d of %s\n",
				s.Workflow, s.Head.Batch, s.Head.Clock.UTC().Format(time.RFC3339))
		}
	}
}

type backupCommand struct{ archiveFlags }

func (c *backupCommand) Run(ctx context.Context, out io.Writer) error {
	data, w, err := c.locate()
	if err != nil {
		return err
	}
	checkpoints, err := backup.Write(ctx, data, c.Archive)
	if err != nil {
		return err
	}
	var b strings.Builder
	fmt.Fprintf(&b, "backed up %s to %s\n", data, c.Archive)
	showCheckpoints(&b, checkpoints)
	_, err = io.WriteString(out, b.String())
	if s := checkpointOf(w, checkpoints); s != nil && s.Moved() {
		return fmt.Errorf("%s has moved to Kafka, so this backup does not protect it", w.Name)
	}
	return err
}

type restoreCommand struct{ archiveFlags }

func (c *restoreCommand) Run(ctx context.Context, out io.Writer) error {
	data, w, err := c.locate()
	if err != nil {
		return err
	}
	checkpoints, err := backup.Restore(ctx, c.Archive, data)
	if err != nil {
		return err
	}
	var b strings.Builder
	fmt.Fprintf(&b, "restored %s from %s\n", data, c.Archive)
	showCheckpoints(&b, checkpoints)
	b.WriteString("Corrections, write-offs, posts and jobs from after the backup are gone, " +
		"and jobs that have run since will run again.\n")
	if w != nil && checkpointOf(w, checkpoints) == nil {
		fmt.Fprintf(&b, "The backup has nothing of %s.\n", w.Name)
		checkpoints = append(checkpoints, backup.Checkpoint{Workflow: w.Name})
	}
	for _, s := range checkpoints {
		if !s.Moved() {
			err = errors.Join(err, showLater(ctx, &b, c.planOf(w, s), s))
		}
	}
	_, printErr := io.WriteString(out, b.String())
	return errors.Join(err, printErr)
}

// planOf finds a workflow's file beside the one that was named, or beside the one that it last ran from.
func (c *restoreCommand) planOf(named *plan.Plan, s backup.Checkpoint) *plan.Plan {
	if named != nil && named.Name == s.Workflow {
		return named
	}
	for _, file := range []string{c.File, s.Settings.File} {
		if plans := lineage.Beside(file, s.Workflow); file != "" && len(plans) > 0 {
			return plans[0]
		}
	}
	return nil
}

// showLater lists what a workflow has published since the backup.
func showLater(ctx context.Context, b *strings.Builder, w *plan.Plan, s backup.Checkpoint) error {
	if w == nil {
		fmt.Fprintf(b, "\nThe file of %s was not found. Its next run refuses if it has published since.\n", s.Workflow)
		return nil
	}
	unknown, err := lineage.Compare(ctx, w, vfs.Default, s.State)
	if err != nil {
		return err
	}
	defer unknown.Close()
	if unknown.Refusal() == nil {
		fmt.Fprintf(b, "\nThe destination of %s shows nothing later.\n", s.Workflow)
		return nil
	}
	batches, err := unknown.Batches(ctx)
	orAdopt := fmt.Sprintf(", or `weir adopt %s`", w.File)
	if slices.ContainsFunc(batches, func(later lineage.Batch) bool { return later.Correction != nil }) {
		orAdopt = "" // which would be refused
	}
	fmt.Fprintf(b, "\n%s has published since, and will not run until you do the following%s.\n", s.Workflow, orAdopt)
	for _, later := range batches {
		fmt.Fprintf(b, "batch %d\n  withdraw  %s\n", later.Batch, later.Path)
		for _, output := range later.Outputs {
			fmt.Fprintf(b, "  withdraw  %s%s\n", rowsIn(output.Name), reject.Printable(output.Name))
		}
		for _, input := range later.Inputs {
			fmt.Fprintf(b, "  put back  %s\n", reject.Printable(input.Name))
		}
	}
	for i, path := range unknown.Unlisted() {
		if i == 0 {
			b.WriteString("a batch with no manifest, so its input is not known: " +
				"put back every file that was collected after those above\n")
		}
		fmt.Fprintf(b, "  withdraw  %s\n", path)
	}
	if slices.ContainsFunc(w.Destinations(), (*profiles.Forward).IsTable) {
		fmt.Fprintf(b, "To withdraw a batch from a table, delete its rows there, and then its row of weir_batches, "+
			"which has the manifest. Also delete the rows of weir_progress whose workflow_id is %s.\n",
			s.Settings.WorkflowID)
	}
	if w.Collect.Remote.IsDatabase() {
		b.WriteString("Input from a database needs no putting back, as long as its rows are still there.\n")
	}
	return err
}

func rowsIn(output string) string {
	if strings.HasPrefix(output, profiles.Postgres+"://") || strings.HasPrefix(output, profiles.MySQL+"://") {
		return "the batch's rows in "
	}
	return ""
}
