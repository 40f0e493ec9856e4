package lineage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/zeebo/xxh3"

	"example.com/weir/internal/connect"
	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/connect/source/files"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/profiles"
)

// input is a workflow's collect.from, to look for another state's input in. It must be closed.
type input struct {
	plan  *plan.Plan
	files *files.Location
}

func openInput(p *plan.Plan) input {
	return input{plan: p, files: files.NewLocation(p.Workflow, os.TempDir())}
}

func (i input) close() { i.files.Close() }

// wouldRead reports whether a workflow would find another state's input. A local name does not
// tell: it may be another machine's file, and its folder may have been moved or spelt another way.
func (i input) wouldRead(ctx context.Context, in catalog.Input) bool {
	p := i.plan
	if p.Collect.Remote != nil {
		return connect.Covers(&p.Collect, in.Name)
	}
	if in.Read == 0 {
		return false // files with no records are all alike
	}
	var folders []string
	for _, from := range p.Collect.From {
		from, _ = files.SplitGlob(from)
		base, _ := doublestar.SplitPattern(path.Clean(from))
		folders = append(folders, base, from)
	}
	parts := strings.Split(in.Name, "/")
	for first := range slices.Backward(parts) {
		for _, folder := range folders {
			name := path.Join(folder, path.Join(parts[first:]...))
			if connect.Covers(&p.Collect, name) && i.startsWith(ctx, name, in) {
				return true
			}
		}
	}
	return false
}

// startsWith reports whether a local file can be read, and starts with an input's text.
func (i input) startsWith(ctx context.Context, name string, in catalog.Input) bool {
	if info, err := os.Stat(profiles.Resolve(i.plan.Dir, name)); err == nil && !info.Mode().IsRegular() {
		return false
	}
	file, err := i.files.Open(ctx, name)
	if err != nil {
		return errors.Is(err, source.ErrUnavailable) // with no room to unpack it, doubt must not pass for a no
	}
	text, err := source.FileText(name, file, &i.plan.Collect.Format)
	if err != nil {
		return false
	}
	defer text.Close()
	var hash xxh3.Hasher
	_, err = io.CopyN(&hash, text, in.Bytes)
	return err == nil && fmt.Sprintf("%x", hash.Sum128().Bytes()) == in.XXH128
}
