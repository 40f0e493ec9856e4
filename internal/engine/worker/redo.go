package worker

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"example.com/weir/internal/connect/sink"
	"example.com/weir/internal/engine/backlog"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/storage/table"
)

// ErrUnknownFile means that Redo was told of a file that no unsettled batch has.
var ErrUnknownFile = errors.New("no unfinished batch has published such a file")

// outputBatch returns the part of a forward.Batch that needs no owner.
func (c Config) outputBatch(workflowID string, number uint64, servers *sink.Servers) *sink.Batch {
	return &sink.Batch{
		Workflow:     c.Plan.Name,
		WorkflowID:   workflowID,
		WorkflowFile: c.Plan.File,
		Dir:          c.Plan.Dir,
		Number:       number,
		Disk:         c.Disk,
		Spares:       c.Spares,
		Servers:      servers,
		Logger:       c.Logger,
		Unsettled:    c.unsettled,
		Reserve:      c.Budget.reserve,
	}
}

func (c Config) backlog(ctx context.Context) (backlog.Backlog, error) {
	view, err := c.Log.View(ctx, c.Topics.Backlog(), 0)
	if err != nil {
		return backlog.Backlog{}, err
	}
	defer view.Close()
	return backlog.Read(view, c.Plan.Partition.MaxScaleFactor)
}

func (c Config) unsettled(ctx context.Context, folder string) (uint64, error) {
	b, err := c.backlog(ctx)
	return b.Unsettled(folder), err
}

// CheckFolders refuses to let a batch be settled if a folder has gone with its files.
// Partitions that had finished by then cannot notice.
func (c Config) CheckFolders(ctx context.Context, workflowID string) error {
	var servers sink.Servers
	defer servers.Close()
	for _, to := range c.Plan.Destinations() {
		if err := sink.CheckFolder(ctx, c.outputBatch(workflowID, 0, &servers), sink.Output{Forward: *to}); err != nil {
			return err
		}
	}
	return nil
}

// DropSpares deletes the copies of a settled batch's files.
func (c Config) DropSpares(workflowID string, batch uint64) error {
	if c.Spares == "" {
		return nil
	}
	return sink.DropSpares(c.Disk, c.Spares, workflowID, batch)
}

// Redo publishes again the files of unsettled batches that were removed with their folder,
// but for those that a reader has received. It returns how many it wrote.
func (c Config) Redo(ctx context.Context, l *catalog.Catalog, received []string) (int, error) {
	taken, err := c.findReceived(ctx, l, received)
	if err != nil {
		return 0, err
	}
	var servers sink.Servers
	defer servers.Close()
	var redo sink.Redo
	err = c.eachUnsettled(ctx, l, func(partition int, table table.Reader, k *sink.Kept) error {
		outputs := c.outputsOf(&l.Batch(k.Batch()).Begin)
		i := slices.IndexFunc(outputs, func(o sink.Output) bool { return o.Label == k.Label })
		if i < 0 {
			return fmt.Errorf("%s is of an output that the workflow file lacks; put that back", k.Name())
		}
		batch := c.outputBatch(l.Settings.WorkflowID, k.Batch(), &servers)
		batch.Table = table
		return redo.Restore(ctx, batch, outputs[i], k, taken[k.Name()], func() (bool, error) {
			b, err := c.backlog(ctx)
			return err == nil && b.Finished[partition] >= k.Batch(), err
		})
	})
	if err == nil {
		err = c.prepareManifests(l.Settings.WorkflowID)
	}
	if err == nil {
		err = redo.Finish(ctx)
	}
	return redo.Written, err
}

// findReceived returns the audit's names for some files. One that is misspelt would be published twice, so
// each must match one file.
func (c Config) findReceived(ctx context.Context, l *catalog.Catalog, received []string) (map[string]bool, error) {
	if len(received) == 0 {
		return nil, nil
	}
	var names []string
	err := c.eachUnsettled(ctx, l, func(_ int, _ table.Reader, k *sink.Kept) error {
		names = append(names, k.Name())
		return nil
	})
	if err != nil {
		return nil, err
	}
	taken := map[string]bool{}
	for _, given := range received {
		matches := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			return !strings.HasSuffix(path.Clean("/"+name), path.Clean("/"+given))
		})
		if len(matches) != 1 {
			return nil, fmt.Errorf("--received %s: %w, or more than one has that name; give the end of its path, "+
				"and leave out the files of batch %d and earlier", given, ErrUnknownFile, l.Head.Published)
		}
		taken[matches[0]] = true
	}
	return taken, nil
}

func (c Config) eachUnsettled(
	ctx context.Context, l *catalog.Catalog, visit func(partition int, table table.Reader, k *sink.Kept) error,
) error {
	for partition := range c.Plan.Partition.MaxScaleFactor {
		table, err := c.Log.View(ctx, c.Topics.State(), partition)
		if err != nil {
			return err
		}
		var files []*sink.Kept
		err = sink.EachKept(table, func(k *sink.Kept) error {
			if k.Batch() > l.Head.Published && l.Batch(k.Batch()) != nil {
				files = append(files, k)
			}
			return nil
		})
		for i := 0; err == nil && i < len(files); i++ {
			err = visit(partition, table, files[i])
		}
		table.Close()
		if err != nil {
			return err
		}
	}
	return nil
}
