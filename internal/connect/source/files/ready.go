package files

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

	"go.uber.org/zap"

	"example.com/weir/internal/base/retry"
	"example.com/weir/internal/connect/source"
)

// A file can change again within the same tick of its time stamps, so a stamp
// vouches for the content only if it was this old when the content was read.
const stampTick = 2 * time.Second

// sighting is since when a file has had some Stat. That is by this machine's
// clock, since a file's own times come from one that may be wrong.
type sighting struct {
	stat  source.Stat
	since time.Time
}

// listReady lists the input, and sets Waiting for each file that has yet to settle or lacks its marker.
func (s *Source) listReady(ctx context.Context, cursor source.Cursor) ([]file, error) {
	var settle time.Duration
	if s.config.Watching || s.collect.SettleAlways {
		settle = s.collect.Settle
	}
	files, err := s.observe(ctx, cursor, settle)
	if err != nil {
		return nil, err
	}
	if len(files) == 0 && cursor.IsNew() {
		if err := s.location.checkPrefix(ctx); err != nil {
			return nil, err
		}
	}
	// A watcher looks again by itself.
	if !s.config.Watching && slices.ContainsFunc(files, func(f file) bool { return f.Waiting }) {
		if files, err = s.awaitSettling(ctx, cursor, settle); err != nil {
			return nil, err
		}
	}
	if s.collect.Marker != "" {
		err = s.checkMarkers(ctx, files)
	}
	return files, err
}

// awaitSettling waits once, and lists again. A file that has changed meanwhile is left for the next run.
func (s *Source) awaitSettling(ctx context.Context, cursor source.Cursor, settle time.Duration) ([]file, error) {
	s.config.Logger.Info("waiting for new files to settle", zap.Duration("settle", settle))
	if err := retry.Sleep(ctx, settle); err != nil {
		return nil, err
	}
	files, err := s.observe(ctx, cursor, settle)
	for _, f := range files {
		if f.Waiting {
			s.config.Logger.Warn("left a file for the next batch",
				zap.String("file", f.Name), zap.Error(errors.New("it changed within collect.settle")))
		}
	}
	return files, err
}

// observe lists the input, and notes for how long each new file has been unchanged.
func (s *Source) observe(ctx context.Context, cursor source.Cursor, settle time.Duration) ([]file, error) {
	began := time.Now()
	files, err := s.listInput(ctx)
	if err != nil {
		return nil, err
	}
	ended := time.Now()
	addKnownMembers(cursor, files)
	sightings := map[string]sighting{}
	for i := range files {
		f := &files[i]
		if f.isCollected(cursor) {
			continue
		}
		seen, found := s.sightings[f.Name]
		if !found || seen.stat != f.Stat {
			seen = sighting{stat: f.Stat, since: ended}
		}
		sightings[f.Name] = seen
		steady := max(0, began.Sub(seen.since))
		f.Waiting = steady < settle
		f.Fresh = f.Stat.Tag == "" && max(steady, began.Sub(lastChange(f.Stat))) <= stampTick
	}
	s.sightings = sightings
	return files, nil
}

// isCollected reports whether a file has been collected as it stands. For an archive, that is all of its members.
func (f file) isCollected(cursor source.Cursor) bool {
	if f.collectedMembers() != nil {
		return true
	}
	collected, found := cursor.Collected(f.Name)
	return found && collected.Stat == f.Stat && f.choice == nil
}

func lastChange(stat source.Stat) time.Time {
	if stat.ChangedNanos != 0 {
		return time.Unix(0, stat.ChangedNanos)
	}
	return time.Unix(0, stat.ModifiedNanos)
}

func (s *Source) listInput(ctx context.Context) ([]file, error) {
	entries, err := s.location.List(ctx)
	if err != nil {
		return nil, err
	}
	files := make([]file, 0, len(entries))
	for _, e := range entries {
		if s.filter.isInput(e) {
			unit := source.Unit{Name: e.Name, Stat: e.Stat}
			files = append(files, file{Unit: unit, within: e.Within, choice: e.choice})
		}
	}
	return files, s.filter.checkNotOutput(files)
}

// checkMarkers sets Waiting for each new file whose marker is missing, or is left from an earlier file.
func (s *Source) checkMarkers(ctx context.Context, files []file) error {
	markers := map[string]*source.Stat{} // nil for one that is missing
	first := ""
	count := 0
	for i := range files {
		f := &files[i]
		if _, isNew := s.sightings[f.Name]; !isNew || f.Waiting {
			continue
		}
		name := s.collect.Marker.Of(f.Name)
		marker, asked := markers[name]
		if !asked {
			var err error
			if marker, err = s.statMarker(ctx, name); err != nil {
				return err
			}
			markers[name] = marker
		}
		if fault := markerFault(marker, f.Unit); fault != "" {
			f.Waiting = true
			count++
			if count == 1 {
				first = name + " " + fault
			}
		}
	}
	if first != "" && first != s.loggedMarker {
		s.config.Logger.Info("files are waiting for their markers", zap.Int("files", count), zap.String("first", first))
	}
	s.loggedMarker = first
	return nil
}

// statMarker returns nil for a marker that is missing.
func (s *Source) statMarker(ctx context.Context, name string) (*source.Stat, error) {
	stat, err := s.location.driver.stat(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return &stat, source.Unavailable(err)
}

// markerFault says why a marker does not vouch for a file, or returns "" if it does. It compares whole seconds.
func markerFault(marker *source.Stat, f source.Unit) string {
	switch {
	case marker == nil:
		return "is missing"
	case marker.ModifiedNanos/1e9 < f.Stat.ModifiedNanos/1e9:
		return "is older than " + f.Name + "; write it again once that is whole"
	}
	return ""
}
