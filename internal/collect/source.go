package collect

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/sys/unix"

	"example.com/weir/internal/forward"
	"example.com/weir/internal/ledger"
	"example.com/weir/internal/plan"
	"example.com/weir/profiles"
)

// ErrSource marks a failure to list the input.
var ErrSource = errors.New("collect.from")

// Uploads in progress go by these endings.
var temporaryEndings = []string{".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", "~"}

// source is the files that collect.from names.
type source struct {
	workflow *profiles.Workflow
	// What the workflow reads for other purposes, and where it writes.
	ownFiles, ownFolders []string
}

// listedFile is a file that is there now.
type listedFile struct {
	name   string // as the workflow file would spell it
	within string // below the folder that collect.from starts at
	feeder string
	stat   ledger.Stat
}

func newSource(p *plan.Plan) source {
	s := source{workflow: p.Workflow, ownFiles: []string{absolute(p.File)}}
	for _, r := range p.References {
		s.ownFiles = append(s.ownFiles, absolute(r.Path))
	}
	for _, folder := range p.Folders() {
		s.ownFolders = append(s.ownFolders, absolute(s.path(*folder)))
	}
	return s
}

func (s source) path(name string) string { return profiles.Resolve(s.workflow.Dir, name) }

// list returns the files in name order.
func (s source) list() ([]listedFile, error) {
	base, pattern, err := s.split()
	if err != nil {
		return nil, fmt.Errorf("%w: %w; create it, mount it, or correct the path", ErrSource, err)
	}
	var files []listedFile
	err = doublestar.GlobWalk(os.DirFS(s.path(base)), pattern, func(within string, _ fs.DirEntry) error {
		name := path.Join(base, within)
		if within != pattern && s.passesOver(within, name) {
			return nil
		}
		// A link that leads nowhere is no file.
		if stat, regular, err := statFile(s.path(name)); regular {
			files = append(files, listedFile{name: name, within: within, stat: stat})
		} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}, doublestar.WithFailOnIOErrors(), doublestar.WithNoFollow())
	if err != nil {
		return nil, fmt.Errorf("%w: in %s: %w", ErrSource, s.path(base), err)
	}
	slices.SortFunc(files, func(a, b listedFile) int { return strings.Compare(a.name, b.name) })
	return slices.CompactFunc(files, func(a, b listedFile) bool { return a.name == b.name }), nil
}

// split returns the folder that collect.from starts at, and the glob below it.
func (s source) split() (base, pattern string, err error) {
	from := path.Clean(s.workflow.Collect.From)
	info, err := os.Stat(s.path(from))
	if err == nil && info.IsDir() {
		return from, "*", nil
	}
	if err == nil {
		return path.Dir(from), escapeGlob.Replace(path.Base(from)), nil
	}
	base, pattern = doublestar.SplitPattern(from)
	// One file that is missing may have been collected and then removed.
	removable := path.Ext(from) != "" && s.workflow.Collect.After != profiles.After{}
	if !strings.ContainsAny(pattern, `*?[{\`) && !removable {
		return "", "", err
	}
	_, err = os.Stat(s.path(base))
	return base, pattern, err
}

var escapeGlob = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "{", `\{`)

// passesOver reports a file that a glob matches but that is not input.
func (s source) passesOver(within, name string) bool {
	if strings.HasPrefix(within, ".") || strings.Contains(within, "/.") ||
		slices.ContainsFunc(temporaryEndings, func(ending string) bool { return strings.HasSuffix(within, ending) }) {
		return true
	}
	w, file := s.workflow, absolute(s.path(name))
	if moved := w.Collect.After.MoveTo; moved != "" && strings.Contains(within, "/") &&
		strings.HasPrefix(file, absolute(s.path(moved))+string(filepath.Separator)) {
		return true
	}
	return slices.Contains(s.ownFiles, file) ||
		(slices.Contains(s.ownFolders, filepath.Dir(file)) && forward.IsOutputOf(w.Name, filepath.Base(file)))
}

func absolute(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}

// statFile includes the change time, which a program that sets the modification time cannot hide.
func statFile(path string) (stat ledger.Stat, regular bool, err error) {
	var st unix.Stat_t
	if err := unix.Stat(path, &st); err != nil {
		return stat, false, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	return ledger.Stat{Size: st.Size, ModifiedNanos: st.Mtim.Nano(), ChangedNanos: st.Ctim.Nano()}, st.Mode&unix.S_IFMT == unix.S_IFREG, nil
}
