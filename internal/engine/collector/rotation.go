package collector

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/profiles"
)

var (
	packing = regexp.MustCompile(`(?i)\.(gz|zst|zstd|zip)$`)
	// A rotated log gets a number or a date, after its name or before its extension.
	rotationMark   = regexp.MustCompile(`^[._-]\d[\dT._:-]*$`)
	rotationEnding = regexp.MustCompile(`[._-]\d[\dT._:-]*$`)
)

func withoutPacking(name string) string { return packing.ReplaceAllString(name, "") }

// isRotationOf reports whether a name is one that log rotation would give to another.
func isRotationOf(name, log string) bool {
	extension := path.Ext(log)
	mark, found := strings.CutPrefix(withoutPacking(name), log)
	if !found {
		mark, found = strings.CutPrefix(withoutPacking(name), strings.TrimSuffix(log, extension))
		found = found && strings.HasSuffix(mark, extension)
		mark = strings.TrimSuffix(mark, extension)
	}
	return found && name != log && (mark == "" || rotationMark.MatchString(mark)) // it may be only compressed
}

// keepsFiles reports whether collected files stay where they are. Others are no logs.
func (c *Collector) keepsFiles() bool {
	return c.Plan.Collect.After == profiles.After{} && c.Plan.Collect.Topic == nil
}

// followRotations finds the kept files whose text has moved to another name, which frees their
// own for a new log. Where collect.from does not match that name, it adds what the log gained
// before it was rotated to the results, and any logs that came and were rotated after it.
func (c *Collector) followRotations(
	ctx context.Context, results []*prescanned, present map[string]source.Stat,
) (_ []*prescanned, moved []*catalog.KnownFile, _ error) {
	found := map[*catalog.KnownFile]bool{}
	byName := map[string]*prescanned{}
	for _, s := range results {
		byName[s.listed.name] = s
		for _, earlier := range s.copies {
			if earlier.Name != s.listed.name && present[earlier.Name] != earlier.Stat {
				found[earlier], moved = true, append(moved, earlier)
			}
		}
	}
	folders := map[string][]source.Entry{}
	for log := range c.catalog.Known.InPlace() {
		_, listed := present[log.Name]
		successor := byName[log.Name]
		// Any text goes on from an empty log, so that may have been replaced whenever it has changed.
		replaced := successor != nil && (successor.replaces == log || log.IsEmpty())
		if (listed && !replaced) || found[log] || !isFile(log.Name) || c.catalog.Known.Named(log.Name) != log {
			continue
		}
		rotated, unread, err := c.findRotations(ctx, log, log.Name, folders)
		if err == nil && listed && !rotated && !log.IsEmpty() {
			rotated, unread, err = c.findArchived(ctx, log, folders)
		}
		if err != nil {
			return nil, nil, err
		}
		rests, whole, err := c.prescanRotations(ctx, unread, present)
		if err != nil {
			return nil, nil, err
		}
		results = append(results, rests...)
		switch {
		case !whole:
			// Only the log's place in the ledger leads here again, so nothing may take it yet.
			present[log.Name] = source.Stat{}
			if successor != nil {
				successor.file = nil
			}
		case rotated || (listed && !log.IsEmpty() && c.wasTruncated(log.Name)):
			moved = append(moved, log)
		}
	}
	return results, moved, nil
}

// prescanRotations surveys those that collect.from does not match, and reports whether all can be read to their ends.
func (c *Collector) prescanRotations(
	ctx context.Context, rotations []source.Entry, present map[string]source.Stat,
) (results []*prescanned, whole bool, _ error) {
	whole = true
	for _, e := range rotations {
		if _, listed := present[e.Name]; listed {
			continue
		}
		writing := c.source.HasWriter(e.Name)
		s := c.prescan(ctx, listedFile{name: e.Name, stat: e.Stat}, present)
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

// findArchived is findRotations for a local log that is rotated into a folder within its own, or beside it.
func (c *Collector) findArchived(
	ctx context.Context, log *catalog.KnownFile, folders map[string][]source.Entry,
) (rotated bool, unread []source.Entry, err error) {
	if c.Plan.Collect.Remote != nil {
		return false, nil, nil
	}
	own := path.Dir(log.Name)
	base := path.Base(log.Name)
	for _, parent := range []string{own, path.Join(own, "..")} {
		entries, _ := os.ReadDir(c.source.Place(parent)) // what cannot be listed shows no rotation
		for _, e := range entries {
			if folder := path.Join(parent, e.Name()); e.IsDir() && folder != own && !strings.HasPrefix(e.Name(), ".") {
				rotated, unread, err = c.findRotations(ctx, log, path.Join(folder, base), folders)
			}
			if rotated || err != nil {
				return rotated, unread, err
			}
		}
	}
	return false, nil, nil
}

// findRotations looks among the rotations of a name for a file with a log's text, and for
// those with text that has not been collected.
func (c *Collector) findRotations(
	ctx context.Context, log *catalog.KnownFile, name string, folders map[string][]source.Entry,
) (rotated bool, unread []source.Entry, err error) {
	folder, _ := path.Split(name)
	entries, listed := folders[folder]
	if !listed {
		if entries, err = c.listBeside(ctx, folder); err != nil {
			return false, nil, err
		}
		folders[folder] = entries
	}
	for _, e := range rotationsOf(name, entries) {
		if log.IsEmpty() && e.Stat.ModifiedNanos <= c.seenAt(log) {
			break
		}
		d, err := c.identify(e.Name, log.Size)
		if errors.Is(err, source.ErrUnavailable) {
			return false, nil, err
		}
		if err == nil && !log.IsEmpty() && d.startsWith(log.Content) {
			// One with the same time stamp may be older, and from before the workflow began.
			unread = slices.DeleteFunc(unread, func(other source.Entry) bool {
				return other.Stat.ModifiedNanos == e.Stat.ModifiedNanos
			})
			if d.size > log.Size || c.source.HasWriter(e.Name) {
				unread = slices.Insert(unread, 0, e)
			}
			return true, unread, nil
		}
		if err != nil || !c.isCopy(d.content(), log) {
			unread = slices.Insert(unread, 0, e)
		}
	}
	if !log.IsEmpty() {
		return false, nil, nil // nothing shows that these are its rotations
	}
	return false, unread, nil
}

// isCopy reports whether a text has been collected, or is still at the start of a log.
func (c *Collector) isCopy(text source.Content, log *catalog.KnownFile) bool {
	if c.catalog.Known.WithContent(text) != nil {
		return true
	}
	now, err := c.identify(log.Name, text.Size)
	return err == nil && now.startsWith(text)
}

// seenAt is the latest time, in nanoseconds, at which a file is known to have been as it was collected.
func (c *Collector) seenAt(f *catalog.KnownFile) int64 {
	collected := c.catalog.Head.Clock // if its batch has left the audit
	if i := slices.IndexFunc(c.catalog.Batches, func(b *catalog.Batch) bool { return b.Number == f.Batch }); i >= 0 {
		collected = c.catalog.Batches[i].Begin.Clock
	}
	return max(collected.UnixNano(), f.Stat.ModifiedNanos)
}

func (c *Collector) listBeside(ctx context.Context, folder string) ([]source.Entry, error) {
	if server := c.Plan.Collect.Remote; server != nil && (server.SFTP == nil || !strings.HasPrefix(folder, server.Root)) {
		return nil, nil // nobody appends to an object
	}
	entries, err := source.Beside(ctx, c.Plan.Workflow, folder, c.Scratch)
	if err != nil {
		// The folder may have gone with its files.
		if _, err := c.source.Stat(ctx, folder); errors.Is(err, source.ErrUnavailable) {
			return nil, err
		}
	}
	return entries, ctx.Err()
}

// rotationsOf picks a log's latest rotations from its folder's entries, which are in name order.
func rotationsOf(log string, entries []source.Entry) (rotations []source.Entry) {
	const most = 32
	stem := strings.TrimSuffix(log, path.Ext(log))
	first, _ := slices.BinarySearchFunc(entries, stem, func(e source.Entry, stem string) int { return strings.Compare(e.Name, stem) })
	for _, e := range entries[first:] {
		if !strings.HasPrefix(e.Name, stem) {
			break
		}
		if isRotationOf(e.Name, log) {
			rotations = append(rotations, e)
		}
	}
	slices.SortStableFunc(rotations, func(a, b source.Entry) int {
		return cmp.Compare(b.Stat.ModifiedNanos, a.Stat.ModifiedNanos)
	})
	return rotations[:min(most, len(rotations))]
}

// wasTruncated reports a log that was emptied under its writer, who went on at the old offset.
func (c *Collector) wasTruncated(name string) bool {
	file, err := c.openFile(name)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }() // nothing was written
	var first [4]byte
	_, err = file.ReadAt(first[:], 0)
	return err == nil && first == [4]byte{}
}
