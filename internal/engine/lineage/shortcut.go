package lineage

import (
	"context"
	"fmt"
	"slices"
	"time"

	"example.com/weir/internal/connect/sink"
)

// To list a folder costs as much as all that was ever published there. This file spares that where a
// few reads show that it would find nothing. It never refuses: with any doubt or failure, the folder is listed.

// clockSlack is how far a destination's clock may be behind a collector's.
const clockSlack = 24 * time.Hour

func (o stateID) manifestName(batch uint64) string { return o.batchPrefix(batch) + manifestEnding }

func (o stateID) batchPrefix(batch uint64) string { return fmt.Sprintf("%s-b%06d", o, batch) }

// stagingsSinceOwnChange returns a folder's stagings, or nil unless the state was the last to change the folder.
// They do not show files that were put there by other means.
func (f *folder) stagingsSinceOwnChange(ctx context.Context, own stateID) map[string]sink.Staging {
	all, changed, err := f.Stagings(ctx)
	if staging, found := all[own.id]; err != nil || !found || changed.After(staging.Changed) {
		return nil
	}
	return all
}

// hasNoOutputAfter reports whether the state is sure to have no file in the folder that is of a later batch.
func (f *folder) hasNoOutputAfter(ctx context.Context, own stateID, batch uint64) bool {
	last := f.stagingsSinceOwnChange(ctx, own)[own.id].LastOutput
	return last > 0 && last <= batch
}

// hasNoUnknownManifest reports whether it is sure that no manifest matters to a state that has published.
func (u *Unknown) hasNoUnknownManifest(ctx context.Context, s State) bool {
	stagings := u.destination.manifests.stagingsSinceOwnChange(ctx, u.own)
	last := stagings[u.own.id].LastManifest
	if last == 0 || last > s.lastManifest() || !u.destination.manifests.Has(ctx, u.own.manifestName(last)) {
		return false
	}
	for id, staging := range stagings {
		if id != u.own.id && !u.isUnrelated(ctx, s, stateID{staging.Workflow, id}, staging) {
			return false
		}
	}
	return true
}

// isUnrelated reports whether another state is sure to have neither carried on from this one nor billed its input.
func (u *Unknown) isUnrelated(ctx context.Context, s State, other stateID, staging sink.Staging) bool {
	if staging.LastManifest == 0 {
		// It has no manifest, or is of a release that leaves no name and cannot adopt. So only recent ones matter.
		return staging.Changed.Add(clockSlack).Before(s.Head.Clock)
	}
	if staging.LastManifest <= u.lastKnown(s, other) {
		return true
	}
	last := publishedFile{folder: u.destination.manifests, name: other.manifestName(staging.LastManifest)}
	m, err := last.read(ctx)
	if err != nil || slices.Contains(m.Adopted, u.own.String()) {
		return false
	}
	return other.workflow != u.own.workflow || !m.Clock.After(s.Head.Clock)
}

// listLaterManifests is listManifests, but may leave out those before a state's last known one.
// A bucket lists in order of name, and so can pass over them.
func (d *destination) listLaterManifests(
	ctx context.Context, known func(stateID) uint64,
) (map[stateID][]publishedFile, error) {
	skipped := map[stateID]bool{}
	all, err := d.listManifests(ctx, func(name string) string {
		f, isPublished := d.manifests.parse(name)
		last := known(f.stateID)
		// A number with one more digit sorts among the earlier ones.
		nextSortsAfter := f.batchPrefix(last+1) > f.batchPrefix(last)
		if !isPublished || f.batch >= last || !nextSortsAfter {
			return ""
		}
		skipped[f.stateID] = true
		return f.batchPrefix(last)
	})
	for o := range skipped {
		// If that one has been taken away, so may those be that would lead on to a longer number.
		if err == nil && !slices.ContainsFunc(all[o], func(f publishedFile) bool { return f.batch == known(o) }) {
			return d.listManifests(ctx, nil)
		}
	}
	return all, err
}
