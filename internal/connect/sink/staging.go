package sink

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"time"
)

// A file has its marker before it is published, and the marker's name has its batch. So a sweep
// renames a partition's latest marker, where it deletes the others. The hidden folder then always
// shows how far each state has got, in a few names however many files have been published.
// The new name ends in the workflow's, and is no marker: it vouches for no file.
const lastEnding = ".last-"

// leftover is a name in the hidden folder.
type leftover struct {
	partition int
	batch     uint64
}

func parseLeftover(name string) (l leftover, ok bool) {
	var token uint64
	_, err := fmt.Sscanf(name, "p%d-t%d-b%d-", &l.partition, &token, &l.batch)
	return l, err == nil
}

// sweep goes by batch and not by token, as tokens start again after a rescale,
// and a stalled owner may get here at any later time.
func (f *folder) sweep(ctx context.Context, partition int, batch uint64) error {
	return f.withVolume(ctx, func(v volume) error {
		names, err := v.list(f.stagingDir())
		if err != nil {
			return unlessMissing(err)
		}
		names, latest := sweepable(names, partition, batch)
		if stem, isMarker := strings.CutSuffix(latest, markerEnding); isMarker {
			dir := f.stagingDir()
			err := v.rename(path.Join(dir, latest), path.Join(dir, stem+lastEnding+f.workflow))
			if unlessMissing(err) != nil {
				return err
			}
		}
		for _, name := range names {
			err = errors.Join(err, unlessMissing(v.remove(path.Join(f.stagingDir(), name))))
		}
		return err
	})
}

// sweepable returns a partition's names up to a batch, and apart from them the one that shows its latest.
func sweepable(all []string, partition int, batch uint64) (names []string, latest string) {
	var latestBatch uint64
	own := fmt.Sprintf("p%d-", partition)
	for _, name := range all {
		if !strings.HasPrefix(name, own) {
			continue
		}
		l, ok := parseLeftover(name)
		if !ok || l.batch > batch {
			continue
		}
		isLast := strings.Contains(name, lastEnding)
		isMarker := strings.HasSuffix(name, markerEnding)
		// Of one batch, the name that is settled wins, so that no marker is renamed over it.
		if (isLast && l.batch >= latestBatch) || (isMarker && l.batch > latestBatch) {
			name, latest, latestBatch = latest, name, l.batch
		}
		if name != "" {
			names = append(names, name)
		}
	}
	return names, latest
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Staging is what one state's part of a hidden folder shows.
type Staging struct {
	Workflow string // empty until it has ended a batch here
	// LastOutput and LastManifest are the latest batches that can have published such a file, or 0 if none shows.
	LastOutput, LastManifest uint64
	// Changed is no earlier than the state's last change to the folder itself.
	Changed time.Time
}

// Stagings returns that of each state by its id, and when a name in the folder itself last changed.
// A bucket has none.
func (f Folder) Stagings(ctx context.Context) (all map[string]Staging, changed time.Time, err error) {
	if !f.isFolder() {
		return nil, changed, nil
	}
	all = map[string]Staging{}
	err = f.withVolume(ctx, func(v volume, dir string) error {
		ids, err := v.list(path.Join(dir, hiddenFolder))
		if err != nil {
			return err
		}
		for _, id := range ids {
			if all[id], err = readStaging(v, path.Join(dir, hiddenFolder, id)); err != nil {
				return err
			}
		}
		changed, err = v.modified(dir)
		return err
	})
	return all, changed, err
}

func readStaging(v volume, dir string) (s Staging, err error) {
	if s.Changed, err = v.modified(dir); err != nil {
		return s, err
	}
	names, err := v.list(dir)
	for _, name := range names {
		if _, workflow, isLast := strings.Cut(name, lastEnding); isLast {
			s.Workflow = workflow
		}
		if l, ok := parseLeftover(name); ok && l.partition == WholeBatch {
			s.LastManifest = max(s.LastManifest, l.batch)
		} else if ok {
			s.LastOutput = max(s.LastOutput, l.batch)
		}
	}
	return s, err
}
