package files

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

const globSigns = `*?[{\`

// Uploads in progress go by these endings.
var temporaryEndings = []string{
	".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", "._copying_", "_temporary", "~",
}

// isTemporary reports whether a path is hidden or temporary, or is in a folder that is.
func isTemporary(within string) bool {
	for name := range strings.SplitSeq(strings.ToLower(within), "/") {
		if strings.HasPrefix(name, ".") || strings.HasPrefix(name, "~$") ||
			slices.ContainsFunc(temporaryEndings, func(ending string) bool { return strings.HasSuffix(name, ending) }) {
			return true
		}
	}
	return false
}

// glob is collect.from in a tree of folders: a file, a folder or a pattern.
type glob struct {
	text      string
	removable bool // collected files are moved or deleted
}

// tree is a file system whose paths are spelled as in the glob.
type tree interface {
	Stat(name string) (fs.FileInfo, error)
	ReadDir(name string) ([]fs.DirEntry, error)
}

// walk visits all that matches, files or not. An entry's name is its path in the tree.
func (g glob) walk(t tree, visit func(Entry, fs.DirEntry) error) error {
	base, pattern, named, err := g.split(t)
	if err != nil {
		return fmt.Errorf("%w; create it, mount it, or correct the path", err)
	}
	err = doublestar.GlobWalk(subtree{t, base}, pattern, func(within string, d fs.DirEntry) error {
		if !named && isTemporary(within) {
			return nil
		}
		return visit(Entry{Name: path.Join(base, within), Within: within, Named: named}, d)
	}, doublestar.WithFailOnIOErrors(), doublestar.WithNoFollow())
	if err != nil {
		return fmt.Errorf("in %s: %w", base, err)
	}
	return nil
}

// split returns the folder that the glob starts at, and the pattern below it.
func (g glob) split(t tree) (base, pattern string, named bool, err error) {
	from := path.Clean(g.text)
	info, err := t.Stat(from)
	if err == nil && info.IsDir() {
		return from, "*", false, nil
	}
	if err == nil {
		return path.Dir(from), escapeGlob.Replace(path.Base(from)), true, nil
	}
	base, pattern = doublestar.SplitPattern(from)
	// One file that is missing may have been collected and then removed.
	if !strings.ContainsAny(pattern, globSigns) && (path.Ext(from) == "" || !g.removable) {
		return "", "", false, err
	}
	_, err = t.Stat(base)
	return base, pattern, false, err
}

var escapeGlob = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "{", `\{`)

// subtree is a tree from one folder down. It shows no temporary folder, so none is entered.
type subtree struct {
	tree tree
	base string
}

func (b subtree) Open(string) (fs.File, error) { return nil, fs.ErrInvalid }

func (b subtree) Stat(name string) (fs.FileInfo, error) { return b.tree.Stat(path.Join(b.base, name)) }

func (b subtree) ReadDir(name string) ([]fs.DirEntry, error) {
	entries, err := b.tree.ReadDir(path.Join(b.base, name))
	return slices.DeleteFunc(entries, func(d fs.DirEntry) bool { return d.IsDir() && isTemporary(d.Name()) }), err
}
