package lineage

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"example.com/weir/internal/connect/sink"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/profiles"
)

const manifestEnding = ".manifest"

// defaultName matches a manifest's name, and the default one of an output file.
var defaultName = regexp.MustCompile(`^(.+)-([0-9a-f]{12})-b(\d{6,})[-.].*$`)

// stateID is a state that has published. Its id is new whenever a workflow starts with no state.
type stateID struct{ workflow, id string }

func (o stateID) String() string { return o.workflow + "-" + o.id }

// publishedFile is a manifest or an output file.
type publishedFile struct {
	stateID
	batch  uint64
	folder *folder
	name   string
}

// String spells its path as the workflow file would.
func (f publishedFile) String() string { return f.folder.shown + "/" + f.name }

type folder struct {
	sink.Folder
	shown string
}

// destination is what a workflow can see of what has been published.
type destination struct {
	servers   sink.Servers
	manifests *folder
	outputs   []*folder
}

func newDestination(p *plan.Plan, disk vfs.FS) *destination {
	d := &destination{}
	at := func(server *profiles.Remote, local string) *folder {
		f := &folder{
			sink.Folder{Disk: disk, Servers: &d.servers, Server: server, Path: profiles.Resolve(p.Dir, local)},
			path.Clean(local),
		}
		if server != nil {
			f.Path, f.shown = server.Path, server.Root+path.Clean(server.Path)
		}
		if server.IsDatabase() {
			f.shown += "/" + server.Table
		}
		return f
	}
	d.manifests = at(p.Audit.RemoteManifests, cmp.Or(p.Audit.Manifests, ownFolder))
	for _, to := range p.Destinations() {
		// Of the servers, a collector need only be able to reach those that it writes manifests to.
		reachable := to.Remote == nil || (p.Audit.RemoteManifests != nil && to.To == p.Forward.To)
		if !to.IsTable() && (!to.IsFiles() || !reachable) {
			continue
		}
		f := at(to.Remote, to.To)
		if !slices.ContainsFunc(d.outputs, func(other *folder) bool { return other.shown == f.shown }) {
			d.outputs = append(d.outputs, f)
		}
	}
	return d
}

// list returns the files that have a prefix and a default name, in the order of their batches.
func (f *folder) list(ctx context.Context, prefix string, skip sink.Skip) (files []publishedFile, _ error) {
	names, err := f.List(ctx, prefix, skip)
	if err != nil {
		return nil, fmt.Errorf("cannot see what has been published in %s: %w; put that right and run again",
			f.shown, err)
	}
	for _, name := range names {
		if file, isPublished := f.parse(name); isPublished {
			files = append(files, file)
		}
	}
	slices.SortFunc(files, func(a, b publishedFile) int {
		return cmp.Or(cmp.Compare(a.batch, b.batch), cmp.Compare(a.name, b.name))
	})
	return files, nil
}

func (f *folder) parse(name string) (_ publishedFile, isPublished bool) {
	parts := defaultName.FindStringSubmatch(name)
	if parts == nil {
		return publishedFile{}, false
	}
	batch, _ := strconv.ParseUint(parts[3], 10, 64) // too many digits give the highest
	return publishedFile{stateID{parts[1], parts[2]}, batch, f, name}, true
}

// listManifests returns those of each state.
func (d *destination) listManifests(ctx context.Context, skip sink.Skip) (map[stateID][]publishedFile, error) {
	files, err := d.manifests.list(ctx, "", skip)
	all := map[stateID][]publishedFile{}
	for _, f := range files {
		if !isOutput(f) {
			all[f.stateID] = append(all[f.stateID], f)
		}
	}
	return all, err
}

func listOutputs(ctx context.Context, folders []*folder, prefix string) (outputs []publishedFile, _ error) {
	for _, folder := range folders {
		files, err := folder.list(ctx, prefix, nil)
		if err != nil && folder.Server != nil {
			return nil, err
		}
		// A local folder that cannot be listed may be for the workers alone.
		outputs = append(outputs, slices.DeleteFunc(files, func(f publishedFile) bool { return !isOutput(f) })...)
	}
	return outputs, nil
}

func isOutput(f publishedFile) bool { return !strings.HasSuffix(f.name, manifestEnding) }

func sortedStates(all map[stateID][]publishedFile) []stateID {
	return slices.SortedFunc(maps.Keys(all), func(a, b stateID) int { return cmp.Compare(a.String(), b.String()) })
}

func (f publishedFile) read(ctx context.Context) (*catalog.Manifest, error) {
	m := &catalog.Manifest{}
	text, err := f.folder.Read(ctx, f.name)
	if err == nil {
		err = json.Unmarshal(text, m)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the manifest %s: %w; put it back as it was published, or take it away",
			f, err)
	}
	return m, nil
}
