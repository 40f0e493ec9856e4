package backup

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/weir/internal/ledger"
	"example.com/weir/internal/plan"
	"example.com/weir/profiles"
)

// Later is a batch that was published after a backup was made.
type Later struct {
	Path string // of its manifest
	ledger.Manifest
}

// PublishedSince finds those batches by their manifests. A batch that was under way has none, so it
// also returns the later output that no manifest lists. It sees only local folders, and default names.
func PublishedSince(p *plan.Plan, s Standing) (later []Later, unlisted []string, _ error) {
	manifests, err := s.laterFiles(p.Dir, p.Audit.Manifests)
	if err != nil {
		return nil, nil, err
	}
	listed := map[string]bool{}
	for _, path := range manifests {
		l := Later{Path: path}
		text, err := os.ReadFile(path)
		if err == nil {
			err = json.Unmarshal(text, &l.Manifest)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", path, err)
		}
		later, listed[filepath.Base(path)] = append(later, l), true
		for _, output := range l.Outputs {
			listed[filepath.Base(output.Name)] = true
		}
	}
	for _, to := range p.Destinations() {
		if to.Remote == nil && to.Jobs == nil {
			paths, listErr := s.laterFiles(p.Dir, to.To)
			unlisted, err = append(unlisted, paths...), errors.Join(err, listErr)
		}
	}
	slices.Sort(unlisted)
	return later, slices.DeleteFunc(slices.Compact(unlisted), func(path string) bool { return listed[filepath.Base(path)] }), err
}

func (s Standing) laterFiles(base, folder string) (paths []string, _ error) {
	if folder == "" {
		return nil, nil
	}
	dir := profiles.Resolve(base, folder)
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		var batch uint64
		rest, ours := strings.CutPrefix(entry.Name(), s.Workflow+"-"+s.ID)
		if _, other := fmt.Sscanf(rest, "-b%d", &batch); ours && other == nil && batch > s.Batch {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths, err
}
