package lineage_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/lineage"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/testkit"
	"example.com/weir/workflow"
)

// site is a workflow that has published three batches.
type site struct {
	*testkit.Harness
	id string
}

func newSite(t *testing.T) *site {
	s := &site{Harness: testkit.Embedded(t)}
	for _, name := range []string{"w", "other"} {
		s.Write(name+".yaml", "name: "+name+"\npartition: {max_scale_factor: 1}\n"+
			"collect: {from: in/"+name+"}\nforward: {to: out}\n")
	}
	for _, text := range []string{"1", "2", "3"} {
		s.run("w", ".weir", text)
	}
	s.id = filepath.Base(s.Glob("out/.weir/*")[0])
	return s
}

func (s *site) load(name string) *workflow.Workflow {
	w, err := workflow.Load(s.Path(name + ".yaml"))
	s.Must(err)
	return w
}

func (s *site) run(name, data, text string) {
	s.Write("in/"+name+"/"+text+".csv", "n\n"+text+"\n")
	_, err := s.load(name).Run(s.Context(), workflow.Options{Data: s.Path(data)}, workflow.Batches{})
	s.Must(err)
}

func (s *site) manifest(batch string) string {
	return "out/.manifests/w-" + s.id + "-b00000" + batch + ".manifest"
}

// watchedDisk notes a listing of the output or of the manifests.
type watchedDisk struct {
	vfs.FS
	listed *bool
}

func (d watchedDisk) List(dir string) ([]string, error) {
	*d.listed = *d.listed || !strings.Contains(dir, "/.weir")
	return d.FS.List(dir)
}

// check is that of the first state, as it was after some batch.
func (s *site) check(batch uint64) (behind, listed bool) {
	p, err := plan.Load(s.Path("w.yaml"))
	s.Must(err)
	state := lineage.State{
		Settings: catalog.Settings{WorkflowID: s.id},
		Head:     catalog.Head{Batch: batch, Published: batch, Clock: time.Now()},
	}
	err = lineage.Check(s.Context(), p, watchedDisk{vfs.Default, &listed}, state)
	if !errors.Is(err, lineage.ErrBehind) {
		s.Must(err)
	}
	return err != nil, listed
}

// hide has the folders seem unchanged, as they do once the state has published again.
func (s *site) hide() {
	for _, dir := range []string{"out", "out/.manifests"} {
		s.Must(os.Chtimes(s.Path(dir), time.Time{}, time.Now().Add(-time.Hour)))
	}
}

func TestTheDestinationIsListedOnlyInDoubt(t *testing.T) {
	for name, c := range map[string]struct {
		change         func(*site)
		batch          uint64
		behind, listed bool
	}{
		"a current state": {func(*site) {}, 3, false, false},
		"another workflow has published before it": {func(s *site) {
			s.run("other", ".weir", "1")
			s.run("w", ".weir", "4")
		}, 4, false, false},
		"a restored state": {func(*site) {}, 2, true, true},
		"a restored state, whose next batch was withdrawn": {func(s *site) {
			s.Remove(s.manifest("2"))
			s.Remove(s.Glob("out/*-b000002-*")[0])
			s.hide()
		}, 1, true, true},
		"a restored state, with only output to show it": {func(s *site) {
			s.Remove(s.manifest("3"))
			s.hide()
		}, 2, true, true},
		"a restored state, with all later batches withdrawn": {func(s *site) {
			s.Remove(s.manifest("3"))
			s.Remove(s.Glob("out/*-b000003-*")[0])
		}, 2, false, true},
		"a restored state, with no hidden folders": {func(s *site) {
			s.RemoveAll("out/.weir")
			s.RemoveAll("out/.manifests/.weir")
			s.hide()
		}, 2, true, true},
		"a manifest was copied in": {func(s *site) {
			s.Write(s.manifest("9"), s.Read(s.manifest("3")))
			s.Must(os.Chtimes(s.Path("out/.manifests"), time.Time{}, time.Now().Add(time.Second))) // past any tick
		}, 3, true, true},
		"another state has adopted it": {func(s *site) {
			_, err := s.load("w").Adopt(s.Context(), workflow.Options{Data: s.Path("heir")}, "")
			s.Must(err)
			s.run("w", "heir", "4")
			s.hide()
		}, 3, true, true},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			c.change(s)
			behind, listed := s.check(c.batch)
			testkit.Equal(t, "refused", behind, c.behind)
			testkit.Equal(t, "listed", listed, c.listed)
		})
	}
}
