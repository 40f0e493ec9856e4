package collector

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"example.com/weir/internal/base/fsutil"
	"example.com/weir/internal/connect/sink"
	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/connect/source/upload"
	"example.com/weir/internal/engine/plan"
)

// fromSource names the key in an error that is the source's.
func fromSource(err error) error {
	if errors.Is(err, source.ErrUnavailable) {
		return fmt.Errorf("collect.from: %w", err)
	}
	return err
}

// input is the files that collect.from names.
type input struct {
	*source.Files
	plan *plan.Plan
	// What the workflow reads for other purposes, and where it writes.
	ownFiles, ownFolders []string
}

// listedFile is a file that is there now.
type listedFile struct {
	name   string // as the workflow file would spell it
	within string // below the folder that collect.from starts at
	feeder string
	span   *source.Span
	stat   source.Stat
	// waiting means that it may still be being written, and fresh that stat cannot vouch for its content.
	waiting, fresh bool
}

func newInput(p *plan.Plan, scratch string) input {
	in := input{Files: source.NewFiles(p.Workflow, scratch), plan: p}
	in.ownFiles = []string{fsutil.Absolute(p.File)}
	for _, r := range p.References {
		in.ownFiles = append(in.ownFiles, fsutil.Absolute(r.Path))
	}
	for _, folder := range p.Folders() {
		in.ownFolders = append(in.ownFolders, in.Place(folder))
	}
	return in
}

// list returns the files in name order.
func (in input) list(ctx context.Context) ([]listedFile, error) {
	entries, err := in.List(ctx)
	files := make([]listedFile, 0, len(entries))
	for _, e := range entries {
		if e.Named || !in.passesOver(e) {
			files = append(files, listedFile{name: e.Name, within: e.Within, stat: e.Stat})
		}
	}
	if err == nil {
		err = in.checkNotOutput(files)
	}
	return files, err
}

// checkNotOutput refuses a file that is named as the workflow's own are. Unlike one
// with a default name it may be real input, so it can be neither read nor passed over.
func (in input) checkNotOutput(files []listedFile) error {
	for _, to := range in.plan.Destinations() {
		if to.Name == nil {
			continue
		}
		own := to.Name.Pattern(in.Place(to.To), to.Extension())
		if i := slices.IndexFunc(files, func(f listedFile) bool { return own.MatchString(in.Place(f.name)) }); i >= 0 {
			return to.Name.At.Errorf(
				"name: collect.from matches %s, which may be this workflow's output; narrow it, or forward elsewhere",
				files[i].name)
		}
	}
	return nil
}

// passesOver reports a file that a glob matches but that is not input.
func (in input) passesOver(e source.Entry) bool {
	collect := &in.plan.Collect
	file := in.Place(e.Name)
	if moved := collect.After.MoveTo; moved != "" && strings.Contains(e.Within, "/") {
		// A folder above the one that collect.from starts at holds the input too.
		if below, ok := strings.CutPrefix(file, in.Place(moved)+"/"); ok && len(below) <= len(e.Within) {
			return true
		}
	}
	dir, name := path.Split(file)
	return collect.Marker.Is(name) || slices.Contains(in.ownFiles, file) ||
		(slices.Contains(in.ownFolders, strings.TrimSuffix(dir, "/")) && sink.IsOutputOf(in.plan.Name, name))
}

// openFile opens a file of the source, which is fetched first if it is on a server.
func (c *Collector) openFile(name string) (*source.File, error) {
	if upload.Is(name) {
		return c.openPosted(name)
	}
	return c.source.Open(c.lifetime, name)
}
