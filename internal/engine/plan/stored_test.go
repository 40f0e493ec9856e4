package plan

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/record"
	"example.com/weir/internal/record/registry"
)

func init() {
	registry.Steps.Add("shout", func(map[string]string) (*registry.Step, error) {
		return &registry.Step{
			Reads:  []registry.Field{{Name: "text", Type: record.String}, {Name: "n", Type: record.Int}},
			Writes: []registry.Field{{Name: "loud", Type: record.String}},
		}, nil
	})
	registry.Functions.Add("longest", &registry.Function{Type: record.String})
}

// load plans the text of a workflow file.
func load(t *testing.T, workflow string) (*Plan, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "w.yaml")
	if err := os.WriteFile(path, []byte(workflow), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path)
}

func mustLoad(t *testing.T, workflow string) *Plan {
	t.Helper()
	p, err := load(t, workflow)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// eachPinned runs a subtest for each workflow in testdata/stored.txtar.
func eachPinned(t *testing.T, test func(t *testing.T, workflow, pins string)) {
	archive, err := txtar.ParseFile("testdata/stored.txtar")
	if err != nil || len(archive.Files) == 0 {
		t.Fatalf("no workflows: %v", err)
	}
	for pair := range slices.Chunk(archive.Files, 2) {
		t.Run(pair[0].Name, func(t *testing.T) { test(t, string(pair[0].Data), string(pair[1].Data)) })
	}
}

// pinsOf lists all that a plan puts into stored data, or compares with it.
func pinsOf(p *Plan) string {
	var b strings.Builder
	pin := func(format string, args ...any) { fmt.Fprintf(&b, format+"\n", args...) }

	pin("digest %s", p.Digest())
	if p.Dedup != nil {
		pin("dedup %q", p.DedupIdentity())
		pin("dedup slots %v, placed by %q, rehashed %t", p.Dedup.Slots, p.DedupPlace(), p.Dedup.Rehashed)
	}
	for i, s := range p.Stages {
		pin("stage %d: route %d, key %v, carry %v", i, s.Route, s.Key, s.Carry)
		if s.Aggregate != nil && s.Aggregate.Rules != nil {
			space := s.KeySpace(nil)
			pin("stage %d: key space %d%s %08x, kept %v", i, space.Number, space.Name, space.Hash, s.Aggregate.Rules.Kept)
		} else if s.Identity.Key != "" {
			pin("stage %d: key space %v", i, s.KeySpace(nil))
		}
	}
	for _, s := range p.Stateful() {
		id := s.Identity
		for _, part := range [][2]string{{"key", id.Key}, {"values", id.Values}, {"counters", id.Counters}} {
			if part[1] != "" {
				pin("aggregate %d: %s %q", s.Segment, part[0], part[1])
			}
		}
	}
	if basis, compares := p.Basis(); compares {
		pin("basis %08x: %q, others %t except %q", basis.ID(), basis.Readings, basis.Others, basis.Except)
		compared, _ := p.BasisSlots(basis, []string{"Extra Column"})
		for _, c := range compared {
			pin("basis has slot %d as %q", c.Slot, c.Name)
		}
	}
	if p.Dating.Slot >= 0 {
		pin("dated by %q", p.Dating.Meaning)
	}
	widest := &frame.Begin{ChecksCounters: p.ChecksCounters(), Replay: true, Unchecked: true, Extras: 1}
	for i := range p.Stages {
		pin("stage %d: carry at most %v", i, p.carried(i, widest))
	}
	return b.String()
}

// If one of these changes, a batch that was left half done cannot be finished, or
// dedup keys, open sessions or counters are no longer found.
func TestPlansKeepWhatStoredDataDependsOn(t *testing.T) {
	eachPinned(t, func(t *testing.T, workflow, pins string) {
		if got := pinsOf(mustLoad(t, workflow)); got != pins {
			t.Errorf("got\n%swant\n%s", got, pins)
		}
	})
}

func TestTopicsKeepTheirNames(t *testing.T) {
	for generation, prefix := range map[int]string{1: "acme.calls.", 2: "acme.calls.g2."} {
		topics := TopicsOf("acme", "calls")
		topics.Generation = generation
		var got []string
		for _, topic := range topics.All(3) {
			got = append(got, fmt.Sprint(topic.Name, " ", topic.Table))
		}
		got = append(got, topics.Ready(), topics.Workers(), topics.Collectors())
		got = append(got, topics.Posted(), topics.Receipts(), topics.Between("rated"))

		var want []string
		for _, name := range []string{
			"ledger true", "state true", "history true", "rejects true", "duplicates true", "backlog true",
			"reports false",
			"inbox false", "stage-2 false", "stage-3 false", "ready", "workers", "collectors",
		} {
			want = append(want, prefix+name)
		}
		want = append(want, "acme.calls.api.posted", "acme.calls.api.receipts", "acme._between.rated")
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
