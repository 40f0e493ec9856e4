// Package lineage checks a workflow's state against what its destination shows was published.
//
// The state alone cannot show that it is missing or outdated. But every batch leaves a
// manifest, named after its state and its number, so one that the state does not know of
// means that input has been billed which the state would bill again. That one check covers a
// lost folder, wrong flags, a new name, a restore and a log that has been rolled back.
package lineage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sys/unix"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/plan"
)

// ownFolder, beside the workflow file, takes the manifests of a workflow whose destination has no place for them.
const ownFolder = ".manifests"

// WithManifests gives an embedded workflow a place for its manifests, if it has none and its folder allows.
// Nodes on Kafka share no such folder.
func WithManifests(p *plan.Plan) *plan.Plan {
	if p.Audit.Manifests != "" || p.Audit.RemoteManifests != nil || unix.Access(p.Dir, unix.W_OK) != nil {
		return p
	}
	p = p.WithPartitions(p.Partition.MaxScaleFactor) // a copy
	p.Audit.Manifests = ownFolder
	return p
}

// ErrBehind marks a state that lacks batches which have been published.
var ErrBehind = errors.New("the state is behind the destination")

// State is as much of a catalog as the check needs. The zero value is a workflow that has not run.
type State struct {
	Settings catalog.Settings
	Head     catalog.Head
	Known    *catalog.KnownFiles // may be nil
}

func (s State) hasCollected(in catalog.Input) bool {
	return s.Known != nil && s.Known.WithContent(source.Content{Hash: in.XXH128, Size: in.Bytes}) != nil
}

// Same reports whether two have published the same.
func (s State) Same(other State) bool {
	return s.Head.Batch == other.Head.Batch && s.lastManifest() == other.lastManifest() &&
		s.Settings.Lineage.Afresh == other.Settings.Lineage.Afresh
}

func (s State) isNew() bool { return s.Head.Published == 0 }

// lastManifest is the latest that the state can have published.
func (s State) lastManifest() uint64 {
	if s.Head.Manifest.Files.Begun > 0 {
		return s.Head.Published + 1
	}
	return max(s.Head.Published, s.Head.Finishing)
}

// Unknown is what has been published that a state does not know of.
type Unknown struct {
	plan *plan.Plan
	own  stateID
	*destination
	manifests []publishedFile
	// unlisted is output that no manifest lists, as its batch was under way or its manifest is gone.
	unlisted []publishedFile
	isNew    bool
}

// Check returns ErrBehind if a batch of the state could bill something again.
// The state may not change meanwhile, or its own new manifests would be unknown.
func Check(ctx context.Context, p *plan.Plan, disk vfs.FS, s State) error {
	u, err := Compare(ctx, p, disk, s)
	if err != nil {
		return err
	}
	defer u.Close()
	return u.Refusal()
}

// Compare finds what the state does not know of.
func Compare(ctx context.Context, p *plan.Plan, disk vfs.FS, s State) (*Unknown, error) {
	u := &Unknown{
		plan: p, own: stateID{p.Name, s.Settings.WorkflowID}, destination: newDestination(p, disk), isNew: s.isNew(),
	}
	if err := u.find(ctx, s); err != nil {
		u.Close()
		return nil, err
	}
	return u, nil
}

// Close lets go of the destination.
func (u *Unknown) Close() { u.servers.Close() }

func (u *Unknown) find(ctx context.Context, s State) error {
	all, err := u.manifestsToCheck(ctx, s)
	if err != nil {
		return err
	}
	lineage := s.Settings.Lineage
	inherits := s.isNew() && !lineage.Afresh
	// The last batch of each state that matters whose output is known, to this state or by a manifest.
	listed := map[stateID]uint64{u.own: s.Head.Batch}
	for _, o := range sortedStates(all) {
		manifests := all[o]
		known := u.lastKnown(s, o)
		last := manifests[len(manifests)-1]
		if last.batch <= known {
			continue
		}
		matters := o == u.own || (inherits && o.workflow == u.own.workflow)
		switch {
		case matters:
		case inherits:
			matters, err = wasRenamed(ctx, u.plan, manifests)
		default:
			matters, err = carriesOn(ctx, last, u.own)
		}
		if err == nil && !matters && !s.isNew() && o.workflow == u.own.workflow {
			since := s.Head.Clock
			if len(all[u.own]) == 0 {
				since = time.Time{} // this state has published elsewhere, as in a trial
			}
			matters, err = s.wouldBillAgain(ctx, u.plan, manifests, known, since)
		}
		if err != nil {
			return err
		}
		if matters {
			isKnown := func(f publishedFile) bool { return f.batch <= known }
			u.manifests = append(u.manifests, slices.DeleteFunc(manifests, isKnown)...)
			listed[o] = max(listed[o], last.batch)
		}
	}
	prefix, folders := "", u.outputs
	if !inherits && len(u.manifests) == 0 {
		prefix = u.own.batchPrefix(s.Head.Batch+1) + "-"
		folders = slices.DeleteFunc(slices.Clone(folders), func(f *folder) bool {
			return f.hasNoOutputAfter(ctx, u.own, s.Head.Batch)
		})
	}
	outputs, err := listOutputs(ctx, folders, prefix)
	for _, f := range outputs {
		known, matters := listed[f.stateID]
		matters = matters || (inherits && f.workflow == u.own.workflow)
		if matters && f.batch > max(known, lineage.Accounted[f.stateID.String()]) {
			u.unlisted = append(u.unlisted, f)
		}
	}
	return err
}

// lastKnown returns the last batch of some state that the one under check need not ask about.
func (u *Unknown) lastKnown(s State, o stateID) uint64 {
	if o == u.own {
		return s.lastManifest()
	}
	return s.Settings.Lineage.Accounted[o.String()]
}

// manifestsToCheck returns, by state, at least those that may be unknown and may matter.
func (u *Unknown) manifestsToCheck(ctx context.Context, s State) (map[stateID][]publishedFile, error) {
	switch {
	case s.isNew():
		return u.listManifests(ctx, nil)
	case u.hasNoUnknownManifest(ctx, s):
		return nil, nil
	}
	return u.listLaterManifests(ctx, func(o stateID) uint64 { return u.lastKnown(s, o) })
}

// carriesOn reports whether a manifest is of a state that has adopted another's work.
func carriesOn(ctx context.Context, manifest publishedFile, other stateID) (bool, error) {
	m, err := manifest.read(ctx)
	return err == nil && slices.Contains(m.Adopted, other.String()), err
}

// wouldBillAgain reports whether another state has billed input that is new to this one, after some batch and time.
func (s State) wouldBillAgain(
	ctx context.Context, p *plan.Plan, manifests []publishedFile, known uint64, since time.Time,
) (bool, error) {
	from := openInput(p)
	defer from.close()
	for _, f := range slices.Backward(manifests) {
		m, err := f.read(ctx)
		if err != nil || f.batch <= known || !m.Clock.After(since) {
			return false, err
		}
		wouldRepeat := func(in catalog.Input) bool { return !s.hasCollected(in) && from.wouldRead(ctx, in) }
		if slices.ContainsFunc(m.Inputs, wouldRepeat) {
			return true, nil
		}
	}
	return false, nil
}

func (u *Unknown) files() []publishedFile { return slices.Concat(u.manifests, u.unlisted) }

// Refusal returns nil if nothing is unknown, and otherwise an ErrBehind that names the ways on.
func (u *Unknown) Refusal() error {
	files := u.files()
	if len(files) == 0 {
		return nil
	}
	proof := files[len(files)-1]
	if len(u.manifests) > 0 {
		proof = u.manifests[len(u.manifests)-1]
	}
	var cause, best string
	switch {
	case proof.stateID == u.own:
		cause = fmt.Sprintf("the state of %s is older than its output, as after a restore", u.plan.Name)
		best = "withdraw the output and manifests of the later batches, and put their input back"
	case !u.isNew:
		cause = fmt.Sprintf("another state has carried on from this one of %s", u.plan.Name)
		best = "use that one: check the workflow's name, --data, --brokers and --topic-prefix"
	case proof.workflow != u.plan.Name:
		cause = fmt.Sprintf("%s has no state, and its input has been billed here under the name %s",
			u.plan.Name, proof.workflow)
		best = "give the workflow its old name back"
	default:
		cause = fmt.Sprintf("%s has published before, and has no state here", u.plan.Name)
		best = fmt.Sprintf("find the state: check --data, --brokers and --topic-prefix, "+
			"carry it to Kafka with `weir rescale %s %d --from-embedded` and those flags, or restore a backup",
			u.plan.File, u.plan.Partition.MaxScaleFactor)
	}
	return errs.Newf(ErrBehind, "%s, so a run could bill input again; %s shows it. "+
		"Nothing has been published. Either\n"+
		"  - %s\n"+
		"  - take the files in the manifests as collected, with `weir adopt %s` and the same --data or --brokers\n"+
		"  - count all input again, with --start-afresh", cause, proof, best, u.plan.File)
}

// Batch is one that a state does not know of.
type Batch struct {
	Path string // of its manifest
	*catalog.Manifest
	state stateID
}

// Batches reads the unknown manifests, and returns them in the order of their clocks.
func (u *Unknown) Batches(ctx context.Context) ([]Batch, error) {
	var batches []Batch
	for _, f := range u.manifests {
		m, err := f.read(ctx)
		if err != nil {
			return nil, err
		}
		batches = append(batches, Batch{f.String(), m, f.stateID})
	}
	slices.SortStableFunc(batches, func(a, b Batch) int { return a.Clock.Compare(b.Clock) })
	return batches, nil
}

// Unlisted returns the unknown output files that no manifest lists.
func (u *Unknown) Unlisted() (paths []string) {
	for _, f := range u.unlisted {
		paths = append(paths, f.String())
	}
	return paths
}
