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

	"example.com/weir/internal/backup"
	"example.com/weir/internal/host"
	"example.com/weir/internal/plan"
	"example.com/weir/internal/reject"
	"example.com/weir/profiles"
)

type archiveFlags struct {
	File    string   `arg:"" help:"A workflow or queue file. The backup covers all that share its data folder."`
	Archive string   `arg:"" help:"The backup's file."`
	Data    string   `help:"Local storage. Default: .weir beside the file." placeholder:"DIR"`
	Brokers []string `hidden:""`
}

// locate returns the data folder, and the workflow unless the file is of queues.
func (f *archiveFlags) locate() (data string, w *plan.Plan, err error) {
	if len(f.Brokers) > 0 {
		return "", nil, usageError{errors.New("on Kafka the state is in the topics, and a data folder is only a cache; for embedded data, unset WEIR_BROKERS")}
	}
	if !profiles.IsQueueFile(f.File) {
		w, err = plan.Load(f.File)
	}
	return host.WithDefaults(host.Options{Data: f.Data}, filepath.Dir(f.File)).Data, w, err
}

func standingOf(w *plan.Plan, standings []backup.Standing) *backup.Standing {
	if i := slices.IndexFunc(standings, func(s backup.Standing) bool { return w != nil && s.Workflow == w.Name }); i >= 0 {
		return &standings[i]
	}
	return nil
}

func showStandings(b *strings.Builder, standings []backup.Standing) {
	for _, s := range standings {
		switch {
		case s.Moved:
			fmt.Fprintf(b, "  %s, only as it stood when it moved to Kafka\n", s.Workflow)
		case s.Batch == 0:
			fmt.Fprintf(b, "  %s, before its first batch\n", s.Workflow)
		default:
			fmt.Fprintf(b, "  %s, up to batch %d of %s\n", s.Workflow, s.Batch, s.Began.UTC().Format(time.RFC3339))
		}
	}
}

type backupCommand struct{ archiveFlags }

func (c *backupCommand) Run(ctx context.Context, out io.Writer) error {
	data, w, err := c.locate()
	if err != nil {
		return err
	}
	standings, err := backup.Write(ctx, data, c.Archive)
	if err != nil {
		return err
	}
	var b strings.Builder
	fmt.Fprintf(&b, "backed up %s to %s\n", data, c.Archive)
	showStandings(&b, standings)
	_, err = io.WriteString(out, b.String())
	if s := standingOf(w, standings); s != nil && s.Moved {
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
	standings, err := backup.Restore(ctx, c.Archive, data)
	if err != nil {
		return err
	}
	var b strings.Builder
	fmt.Fprintf(&b, "restored %s from %s\n", data, c.Archive)
	showStandings(&b, standings)
	b.WriteString("What was done after the backup will be done again. Before you run, withdraw the output of later batches, and put their input back.\n")
	var later []backup.Later
	var unlisted []string
	if s := standingOf(w, standings); s != nil {
		later, unlisted, err = backup.PublishedSince(w, *s)
	} else if w != nil {
		fmt.Fprintf(&b, "The backup has nothing of %s, which would start with no history.\n", w.Name)
	}
	for _, l := range later {
		fmt.Fprintf(&b, "batch %d\n  withdraw  %s\n", l.Batch, l.Path)
		for _, output := range l.Outputs {
			fmt.Fprintf(&b, "  withdraw  %s\n", reject.Printable(output.Name))
		}
		for _, input := range l.Inputs {
			fmt.Fprintf(&b, "  put back  %s\n", reject.Printable(input.Name))
		}
	}
	if len(unlisted) > 0 {
		b.WriteString("a batch with no manifest, so its input is not known: put back every file that was collected after those above\n")
	}
	for _, path := range unlisted {
		fmt.Fprintf(&b, "  withdraw  %s\n", path)
	}
	_, printErr := io.WriteString(out, b.String())
	return errors.Join(err, printErr)
}
