package backup

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"example.com/weir/internal/ledger"
	"example.com/weir/profiles"
)

// Later is a batch that was published after a backup was made.
type Later struct {
	Path string // of its manifest
	ledger.Manifest
}

// PublishedSince finds those batches by their manifests. It sees only a local folder of them.
func PublishedSince(w *profiles.Workflow, s Standing) (later []Later, _ error) {
	if w.Audit.Manifests == "" {
		return nil, nil
	}
	dir := profiles.Resolve(w.Dir, w.Audit.Manifests)
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		var batch uint64
		rest, ours := strings.CutPrefix(entry.Name(), s.Workflow+"-"+s.ID)
		if _, other := fmt.Sscanf(rest, "-b%d", &batch); !ours || other != nil || batch <= s.Batch {
			continue
		}
		l := Later{Path: filepath.Join(dir, entry.Name())}
		text, err := os.ReadFile(l.Path)
		if err == nil {
			err = json.Unmarshal(text, &l.Manifest)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", l.Path, err)
		}
		later = append(later, l)
	}
	return later, err
}
