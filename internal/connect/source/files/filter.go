package files

import (
	"path"
	"slices"
	"strings"

	"example.com/weir/internal/base/fsutil"
	"example.com/weir/internal/connect/sink"
	"example.com/weir/profiles"
)

// Own is what a workflow reads for other purposes, and where it writes. A glob may match those files too.
type Own struct {
	Files        []string // the workflow file and its reference files, from the working directory
	Folders      []string // as the workflow file spells them
	Destinations []*profiles.Forward
}

// filter tells input from the other files that collect.from matches.
type filter struct {
	workflow  *profiles.Workflow
	own       Own // with canonical paths
	canonical func(name string) string
}

func newFilter(w *profiles.Workflow, own Own, location *Location) filter {
	f := filter{workflow: w, own: Own{Destinations: own.Destinations}, canonical: location.canonical}
	for _, name := range own.Files {
		f.own.Files = append(f.own.Files, fsutil.Absolute(name))
	}
	for _, name := range own.Folders {
		f.own.Folders = append(f.own.Folders, location.canonical(name))
	}
	return f
}

// isInput is false for a marker, a file that was collected and moved, and the workflow's own files and output.
func (f filter) isInput(e Entry) bool {
	if e.Named {
		return true
	}
	full := f.canonical(e.Name)
	dir, name := path.Split(full)
	dir = strings.TrimSuffix(strings.TrimSuffix(dir, "/"), "/"+sink.Corrections)
	isOutput := slices.Contains(f.own.Folders, dir) && sink.IsOutputOf(f.workflow.Name, name)
	store := f.workflow.History.Store
	isCopy := store != "" && strings.HasPrefix(full, f.canonical(store)+"/"+CopiesPrefix(f.workflow))
	isOwn := isOutput || slices.Contains(f.own.Files, full) || isCopy
	return !isOwn && !f.workflow.Collect.Marker.Is(name) && !f.wasMoved(full, e.Within)
}

// wasMoved reports whether a file is in the folder of collect.after, where that is below collect.from.
func (f filter) wasMoved(full, within string) bool {
	moveTo := f.workflow.Collect.After.MoveTo
	if moveTo == "" || !strings.Contains(within, "/") {
		return false
	}
	below, inside := strings.CutPrefix(full, f.canonical(moveTo)+"/")
	// A folder above the one that collect.from starts at holds the input too.
	return inside && len(below) <= len(within)
}

// checkNotOutput refuses a file whose name fits a destination's name template. Unlike one
// with a default name it may be real input, so it can be neither read nor passed over.
func (f filter) checkNotOutput(files []file) error {
	for _, to := range f.own.Destinations {
		if to.Name == nil {
			continue
		}
		output := to.Name.Pattern(f.canonical(to.To), to.Extension())
		for _, in := range files {
			if output.MatchString(f.canonical(in.Name)) {
				return to.Name.At.Errorf("name: collect.from matches %s, which may be this workflow's output; "+
					"narrow it, or forward elsewhere", in.Name)
			}
		}
	}
	return nil
}
