package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/weir/internal/admin/inspect"
	"example.com/weir/internal/base/fsutil"
	"example.com/weir/internal/connect/sink"
	"example.com/weir/internal/connect/source/files"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/storage/backend"
	"example.com/weir/profiles"
)

// DryRun shows what a file would produce in a workflow that has never run, with
// everything flushed at the end. With no file it reads collect.from. It calls output
// for each place that would get rows, and then rejected for each reject. All that
// it stores is in a temporary folder, which is gone when it returns.
func (w *Workflow) DryRun(
	ctx context.Context, o Options, file string,
	output func(place string, text io.Reader) error, rejected func(inspect.Reject) error,
) (_ inspect.Summary, err error) {
	scratch, err := os.MkdirTemp("", "weir-dry-run-")
	if err != nil {
		return inspect.Summary{}, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	if w, err = Load(w.plan.File); err != nil { // a copy that can be changed
		return inspect.Summary{}, err
	}
	p := w.plan
	if file != "" {
		if _, err := os.Stat(file); err != nil {
			return inspect.Summary{}, mistake(err)
		}
		p.Collect.From = files.Instead(p.Collect.From, fsutil.Absolute(file))
		p.Collect.Remote = nil
		p.Collect.Marker = ""
		p.Collect.SettleAlways = false
		if p.Collect.Topic != nil {
			p.Collect.Topic = nil
			p.Collect.Kind = "jsonl"
		}
	} else if p.Collect.Topic != nil {
		err = mistake(errors.New("a dry run does not read an inter-workflow topic; " +
			"name a JSON Lines file to stand for it"))
	}
	if err != nil {
		return inspect.Summary{}, err
	}
	isolate(p, scratch)
	p.FlushManual()
	var places []string
	for i, to := range p.Outputs {
		places = append(places, to.Place())
		to.ShowIn(filepath.Join(scratch, fmt.Sprint(i)))
	}

	o = scratchOptions(o, scratch)
	summary, err := w.Run(ctx, o, Batches{Flush: true})
	for i := 0; err == nil && i < len(places); i++ {
		err = showFiles(p.Outputs[i].To, func(text *os.File) error { return output(places[i], text) })
	}
	if err == nil {
		err = w.Rejects(ctx, o, inspect.Filter{}, func(r inspect.Reject) error {
			if within, given := strings.CutPrefix(r.File, fsutil.Absolute(file)); given && file != "" {
				r.File = filepath.Clean(file) + within
			}
			r.ID = ""
			return rejected(r)
		})
	}
	return summary, err
}

// isolate has a plan leave its input alone, and keep its manifests and rejects in a folder. It leaves the outputs.
func isolate(p *plan.Plan, scratch string) {
	p.Partition.MaxScaleFactor = 1
	p.Collect.After, p.History.Store = profiles.After{}, ""
	p.Audit.Manifests = filepath.Join(scratch, "manifests")
	p.Audit.RemoteManifests = nil
	p.Rejects = profiles.Listing{Keep: p.Rejects.Keep}
	p.Duplicates.Forward = nil
}

// scratchOptions returns those for an embedded run whose state is in a folder.
func scratchOptions(o Options, scratch string) Options {
	return Options{
		Options: backend.Options{
			Data:        filepath.Join(scratch, "data"),
			MemoryBytes: o.MemoryBytes,
			Logger:      o.Logger,
			Now:         o.Now,
		},
		Progress: o.Progress,
	}
}

// showFiles shows an output's files, and then those with signed rows.
func showFiles(output string, show func(*os.File) error) error {
	for _, dir := range []string{output, filepath.Join(output, sink.Corrections)} {
		entries, _ := os.ReadDir(dir) // an output with no rows has no folder
		for _, entry := range slices.DeleteFunc(entries, os.DirEntry.IsDir) {
			file, err := os.Open(filepath.Join(dir, entry.Name()))
			if err != nil {
				return err
			}
			if err := errors.Join(show(file), file.Close()); err != nil {
				return err
			}
		}
	}
	return nil
}
