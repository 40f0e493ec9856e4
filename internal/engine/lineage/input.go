package lineage

import (
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/zeebo/xxh3"

	"example.com/weir/internal/connect"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/formats/decompress"
	"example.com/weir/profiles"
)

// wouldRead reports whether a workflow would find another state's input. A local name does not
// tell: it may be another machine's file, and its folder may have been moved or spelt another way.
func wouldRead(p *plan.Plan, in catalog.Input) bool {
	if p.Collect.Remote != nil {
		return connect.Covers(&p.Collect, in.Name)
	}
	if in.Read == 0 {
		return false // files with no records are all alike
	}
	var folders []string
	for _, from := range p.Collect.From {
		base, _ := doublestar.SplitPattern(path.Clean(from))
		folders = append(folders, base, from)
	}
	parts := strings.Split(in.Name, "/")
	for i := range slices.Backward(parts) {
		for _, folder := range folders {
			name := path.Join(folder, path.Join(parts[i:]...))
			if connect.Covers(&p.Collect, name) && startsWith(p, name, in) {
				return true
			}
		}
	}
	return false
}

// startsWith reports whether a local file can be read, and starts with an input's text.
func startsWith(p *plan.Plan, name string, in catalog.Input) bool {
	name = profiles.Resolve(p.Dir, name)
	info, err := os.Stat(name)
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(name)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }() // nothing was written
	text, err := decompress.Open(name, file, info.Size(), &p.Collect.Format)
	if err != nil {
		return false
	}
	defer text.Close()
	var hash xxh3.Hasher
	_, err = io.CopyN(&hash, text, in.Bytes)
	return err == nil && fmt.Sprintf("%x", hash.Sum128().Bytes()) == in.XXH128
}
