package collector

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"sort"
	"strings"

	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/engine/catalog"
)

// logs returns the source whose files may be logs, which grow and are rotated in
// place. It returns nil if there is none, as when collected files are moved or deleted.
func (c *Collector) logs() source.Mutable {
	files, _ := c.reader.sources.From.(source.Mutable)
	if !c.reader.sources.From.Traits().Stays {
		return nil
	}
	return files
}

// rotationScan finds where the text of known logs has gone, in one listing. It only reads the catalog.
type rotationScan struct {
	c       *Collector
	files   source.Mutable
	present map[string]source.Stat   // all that is listed
	folders map[string][]source.Unit // those that have been searched
}

// follow finds the known files whose text has moved to another name, which frees their own for a
// new log. Where collect.from does not match that name, it adds to the results what the log
// gained before it was rotated, and any logs that came and were rotated after it.
func (r *rotationScan) follow(
	ctx context.Context, results []*prescanned,
) (_ []*prescanned, moved []*catalog.KnownFile, _ error) {
	found := map[*catalog.KnownFile]bool{}
	byName := map[string]*prescanned{}
	for _, s := range results {
		byName[s.unit.Name] = s
		for _, earlier := range s.copies {
			if earlier.Name != s.unit.Name && r.present[earlier.Name] != earlier.Stat {
				found[earlier] = true
				moved = append(moved, earlier)
			}
		}
	}
	known := r.c.catalog.Known
	for log := range known.InPlace() {
		if log.Stat.Archive != (source.ArchiveStat{}) { // a member is never rotated
			continue
		}
		_, listed := r.present[log.Name]
		successor := byName[log.Name]
		// Any text goes on from an empty log, so that may have been replaced whenever it has changed.
		replaced := successor != nil && (successor.replaces == log || log.IsEmpty() ||
			(log.Withdrawn && r.c.isNew(successor)))
		if (listed && !replaced) || found[log] || r.c.reader.mutable(log.Name) == nil || known.Named(log.Name) != log {
			continue
		}
		rotated, unread, err := r.findRotations(ctx, log, log.Name)
		if err == nil && listed && !rotated && !log.IsEmpty() {
			rotated, unread, err = r.findElsewhere(ctx, log)
		}
		if err != nil {
			return nil, nil, err
		}
		rests, whole, err := r.prescanUnlisted(ctx, unread)
		if err != nil {
			return nil, nil, err
		}
		results = append(results, rests...)
		switch {
		case !whole:
			// Only the log's entry in the catalog leads here again, so it must stay, and no new log take its name.
			r.present[log.Name] = source.Stat{}
			if successor != nil {
				successor.file = nil
			}
		case rotated || (listed && !log.IsEmpty() && r.wasTruncated(log.Name)):
			moved = append(moved, log)
		}
	}
	return results, moved, nil
}

// prescanUnlisted prescans the rotations that collect.from does not match,
// and reports whether all of them can be read to their ends.
func (r *rotationScan) prescanUnlisted(
	ctx context.Context, rotations []source.Unit,
) (results []*prescanned, whole bool, _ error) {
	whole = true
	for _, unit := range rotations {
		if _, listed := r.present[unit.Name]; listed {
			continue
		}
		writing := r.files.HasWriter(unit.Name)
		s := r.c.prescan(ctx, unit, nil, r.present)
		if errors.Is(s.err, source.ErrUnavailable) {
			return nil, false, s.err
		}
		s.replaces = nil // each rotation takes the name of the one before
		if s.file == nil || writing {
			s.file = nil
			s.unfinished = writing
			whole = false
		}
		results = append(results, s)
	}
	return results, whole, nil
}

// findElsewhere is findRotations for a log that is rotated into another folder.
func (r *rotationScan) findElsewhere(
	ctx context.Context, log *catalog.KnownFile,
) (rotated bool, unread []source.Unit, err error) {
	for _, folder := range r.files.RotationFolders(log.Name) {
		rotated, unread, err = r.findRotations(ctx, log, path.Join(folder, path.Base(log.Name)))
		if rotated || err != nil {
			return rotated, unread, err
		}
	}
	return false, nil, nil
}

// findRotations reports whether one of the rotations of a name has a log's text.
// It also returns, oldest first, those from that one on whose text has not all been collected.
func (r *rotationScan) findRotations(
	ctx context.Context, log *catalog.KnownFile, name string,
) (rotated bool, unread []source.Unit, _ error) {
	rotations, err := r.rotationsOf(ctx, name)
	if err != nil {
		return false, nil, err
	}
	if log.IsEmpty() && len(rotations) > 0 {
		seen, err := r.lastSeen(log)
		if err != nil {
			return false, nil, err
		}
		rotations = slices.DeleteFunc(rotations, func(unit source.Unit) bool { return unit.Stat.ModifiedNanos <= seen })
	}
	for _, unit := range rotations {
		d, err := r.c.reader.identify(unit.Name, log.Size)
		if errors.Is(err, source.ErrUnavailable) {
			return false, nil, err
		}
		if err == nil && !log.IsEmpty() && d.startsWith(log.Content) {
			// One with the same time stamp may be older, and from before the workflow began.
			unread = slices.DeleteFunc(unread, func(other source.Unit) bool {
				return other.Stat.ModifiedNanos == unit.Stat.ModifiedNanos
			})
			if d.size > log.Size || r.files.HasWriter(unit.Name) {
				unread = slices.Insert(unread, 0, unit)
			}
			return true, unread, nil
		}
		if err != nil || !r.isCopy(d.content(), log) {
			unread = slices.Insert(unread, 0, unit)
		}
	}
	if !log.IsEmpty() {
		return false, nil, nil // nothing shows that these are its rotations
	}
	return false, unread, nil
}

// rotationsOf returns the files whose names are rotations of a log's, the latest first.
func (r *rotationScan) rotationsOf(ctx context.Context, log string) (rotations []source.Unit, err error) {
	const most = 32
	folder, _ := path.Split(log)
	units, searched := r.folders[folder]
	if !searched {
		if units, err = r.files.ListFolder(ctx, folder); err != nil {
			return nil, err
		}
		r.folders[folder] = units
	}
	stem := strings.TrimSuffix(log, path.Ext(log))
	first := sort.Search(len(units), func(i int) bool { return units[i].Name >= stem })
	for _, unit := range units[first:] {
		if !strings.HasPrefix(unit.Name, stem) {
			break
		}
		if source.IsRotationOf(unit.Name, log) {
			rotations = append(rotations, unit)
		}
	}
	slices.SortStableFunc(rotations, func(a, b source.Unit) int {
		return cmp.Compare(b.Stat.ModifiedNanos, a.Stat.ModifiedNanos)
	})
	return rotations[:min(most, len(rotations))], nil
}

// isCopy reports whether a text has been collected, or is still at the start of a log.
func (r *rotationScan) isCopy(text source.Content, log *catalog.KnownFile) bool {
	if r.c.catalog.Known.WithContent(text) != nil {
		return true
	}
	now, err := r.c.reader.identify(log.Name, text.Size)
	return err == nil && now.startsWith(text)
}

// lastSeen is the latest time, in nanoseconds, at which a file is known to have been as it was collected.
func (r *rotationScan) lastSeen(f *catalog.KnownFile) (int64, error) {
	collected := r.c.catalog.Head.Clock // if its batch has left the audit
	b, err := r.c.catalog.LoadBatch(f.Batch)
	if b != nil {
		collected = b.Begin.Clock
	}
	return max(collected.UnixNano(), f.Stat.ModifiedNanos), err
}

// wasTruncated reports whether a log was emptied under its writer.
// One who goes on at the old offset leaves zeros before it.
func (r *rotationScan) wasTruncated(name string) bool {
	stored, err := r.files.OpenBytes(r.c.lifetime, name)
	if err != nil {
		return false
	}
	defer func() { _ = stored.Close() }() // nothing was written
	var first [4]byte
	_, err = stored.ReadAt(first[:], 0)
	return err == nil && first == [4]byte{}
}
