package files

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"example.com/weir/internal/base/cpu"
	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/storage/txlog"
)

// Release carries out collect.after. It moves or deletes the listed files whose present
// content is collected, by this run or an earlier one: an archive once all of its members are.
// A marker goes after the last of its files.
func (s *Source) Release(ctx context.Context, cursor source.Cursor, _ *txlog.Txn) (changed []string, _ error) {
	listed := s.listed
	s.listed = nil
	traits := s.Traits()
	if traits.Stays {
		return nil, nil
	}
	s.DropCopies() // what is checked before it is removed must be the server's
	r := &release{source: s, cursor: cursor}
	work, groupCtx := errgroup.WithContext(ctx)
	work.SetLimit(max(cpu.Count, traits.Parallel))
	for _, g := range r.groups(listed) {
		work.Go(func() error { return r.removeGroup(groupCtx, g) })
	}
	_ = work.Wait() // r has the error
	if r.firstFailure != nil {
		return r.changed, errs.Newf(source.ErrNotReleased, "%w; files left in place: %d. Their records are collected, "+
			"and the next run removes them without counting them again", r.firstFailure, r.failures)
	}
	return r.changed, nil
}

// release is one call of Release.
type release struct {
	source *Source
	cursor source.Cursor

	mu           sync.Mutex
	firstFailure error
	failures     int      // files that could not be moved or deleted
	changed      []string // files that are not what their Stat says
}

// group is the files of one marker that may go, or else one file.
type group struct {
	files  []file
	marker string // empty if there is none, or it stays for other files
}

// groups returns the files that may go, in name order.
func (r *release) groups(listed []file) (groups []group) {
	marker := r.source.collect.Marker
	byName := map[string][]file{}
	for _, f := range listed {
		name := f.Name
		if marker != "" {
			name = marker.Of(name)
		}
		byName[name] = append(byName[name], f)
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		all := len(byName[name])
		g := group{files: slices.DeleteFunc(byName[name], r.mustStay)}
		if marker != "" && len(g.files) == all {
			g.marker = name
		}
		if len(g.files) > 0 {
			groups = append(groups, g)
		}
	}
	return groups
}

// mustStay reports whether a file has records that are not collected, or that are stored nowhere else.
func (r *release) mustStay(f file) bool {
	return slices.ContainsFunc(f.units(), r.isNeeded)
}

func (r *release) isNeeded(f source.Unit) bool {
	collected, found := r.cursor.Collected(f.Name)
	if !found || collected.Partial || collected.Rejected || f.Waiting || f.Fault != nil {
		return true
	}
	keep := collected.Keep && r.source.collect.After.Delete
	if config := r.source.config; keep && collected.Latest && !config.Watching {
		config.Logger.Warn("kept a file, as it holds the only whole copy of an oversize record",
			zap.String("file", f.Name))
	}
	return keep
}

// removeGroup returns an error only if the whole source has failed, as other files would wait for it in turn.
func (r *release) removeGroup(ctx context.Context, g group) error {
	marker := file{Unit: source.Unit{Name: g.marker}, within: r.source.collect.Marker.Of(g.files[0].within)}
	markerGoes := false
	if g.marker != "" {
		// Taken now, so that a marker written for the next file of that name stays.
		stat, err := r.source.location.driver.stat(ctx, g.marker)
		marker.Stat = stat
		markerGoes = err == nil
	}
	for i, f := range g.files {
		err := r.removeIfCollected(ctx, f)
		if errors.Is(err, source.ErrUnavailable) {
			r.noteFailure(err, len(g.files)-i)
			return err
		}
		if err != nil {
			r.noteFailure(err, 1)
			markerGoes = false
		}
	}
	if markerGoes {
		r.noteFailure(r.remove(ctx, marker), 1)
	}
	return nil
}

func (r *release) removeIfCollected(ctx context.Context, f file) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	err := r.checkCollected(ctx, f)
	if err == nil {
		return r.remove(ctx, f)
	}
	if errors.Is(err, source.ErrChanged) && !showsReplacement(f.Stat) {
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, unit := range f.units() {
			r.changed = append(r.changed, unit.Name)
		}
	}
	return err
}

// showsReplacement is false for SFTP, which tells only a size and a second that the sender can choose.
func showsReplacement(stat source.Stat) bool { return stat.Tag != "" || stat.ChangedNanos != 0 }

// checkCollected returns ErrChanged unless a file has the text that was collected.
// It reads the file again unless its Stat vouches for that.
func (r *release) checkCollected(ctx context.Context, f file) error {
	if r.source.HasWriter(f.Name) {
		return source.ErrChanged // what it writes next would go with the file
	}
	units := f.units()
	if showsReplacement(f.Stat) {
		units = slices.DeleteFunc(slices.Clone(units), r.hasCollectedStat)
	}
	if len(units) == 0 {
		return nil
	}
	err := r.compare(ctx, f, units)
	if err != nil && !errors.Is(err, source.ErrUnavailable) {
		return source.ErrChanged
	}
	return err
}

func (r *release) hasCollectedStat(unit source.Unit) bool {
	collected, _ := r.cursor.Collected(unit.Name)
	return unit.Stat == collected.Stat
}

// compare fails unless some units of a file have the texts that were collected.
func (r *release) compare(ctx context.Context, f file, units []source.Unit) error {
	if f.members != nil {
		now, err := r.source.listMembers(ctx, f)
		if err != nil {
			return err
		}
		if now[0].Stat.Archive != f.members[0].Stat.Archive {
			return source.ErrChanged
		}
		// That Stat has a hash of the archive's content, so it vouches even for a member that was written off.
		units = slices.DeleteFunc(slices.Clone(units), r.hasCollectedStat)
	}
	for _, unit := range units {
		content, err := r.readContent(ctx, unit)
		if err != nil {
			return err
		}
		if collected, _ := r.cursor.Collected(unit.Name); content != collected.Content {
			return source.ErrChanged
		}
	}
	return nil
}

func (r *release) readContent(ctx context.Context, unit source.Unit) (source.Content, error) {
	text, err := r.source.Open(ctx, unit)
	if err != nil {
		return source.Content{}, err
	}
	defer text.Close()
	return source.ReadContent(text)
}

// remove moves or deletes a file, as collect.after says.
func (r *release) remove(ctx context.Context, f file) error {
	location := r.source.location
	if to := r.source.collect.After.MoveTo; to != "" {
		return location.move(ctx, f.Name, f.Stat, strings.TrimRight(to, "/")+"/"+f.within)
	}
	return location.remove(ctx, f.Name, f.Stat)
}

// noteFailure counts some files as left in place. It passes over
// a file that has gone, or has changed and so is for the next batch.
func (r *release) noteFailure(err error, files int) {
	if err == nil || errors.Is(err, fs.ErrNotExist) || errors.Is(err, source.ErrChanged) {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.firstFailure = cmp.Or(r.firstFailure, err)
	r.failures += files
}
