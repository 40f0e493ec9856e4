package collect

import (
	"cmp"
	"context"
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"

	"example.com/weir/internal/ledger"
	"example.com/weir/internal/source"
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
	return found && rotationMark.MatchString(mark)
}

// keepsFiles reports whether collected files stay where they are. Others are no logs.
func (c *Collector) keepsFiles() bool {
	return c.Plan.Collect.After == profiles.After{} && c.Plan.Collect.Topic == nil
}

// followRotations finds the kept files whose text has moved to another name, which frees their
// own for a new log. Where collect.from does not match that name, it adds what the log gained
// before it was rotated to the results.
func (c *Collector) followRotations(ctx context.Context, results []*surveyed, present map[string]ledger.Stat) (_ []*surveyed, moved []*ledger.KnownFile, _ error) {
	found, successors := map[*ledger.KnownFile]bool{}, map[*ledger.KnownFile]*surveyed{}
	for _, s := range results {
		successors[s.replaces] = s
		for _, earlier := range s.copies {
			if earlier.Name != s.listed.name && present[earlier.Name] != earlier.Stat {
				found[earlier], moved = true, append(moved, earlier)
			}
		}
	}
	folders := map[string][]source.Entry{}
	for log := range c.ledger.Known.InPlace() {
		_, listed := present[log.Name]
		successor := successors[log]
		if (listed && successor == nil) || found[log] || !isFile(log.Name) || log.IsEmpty() || c.ledger.Known.Named(log.Name) != log {
			continue
		}
		to, longer, err := c.findRotation(ctx, log, folders)
		if err != nil {
			return nil, nil, err
		}
		writing := to.Name != "" && c.source.HasWriter(to.Name)
		if _, taken := present[to.Name]; !taken && (longer || writing) {
			rest := c.survey(ctx, listedFile{name: to.Name, stat: to.Stat}, present)
			if errors.Is(rest.err, ErrSource) {
				return nil, nil, rest.err
			}
			results = append(results, rest)
			if rest.file == nil || writing {
				// Only the log's place in the ledger leads here again, so nothing may take it yet.
				rest.file, rest.unfinished, present[log.Name] = nil, writing, ledger.Stat{}
				if successor != nil {
					successor.file = nil
				}
				continue
			}
		}
		if to.Name != "" || (listed && c.wasTruncated(log.Name)) {
			moved = append(moved, log)
		}
	}
	return results, moved, nil
}

// findRotation looks beside a log for a file with its text. The name is empty if there is none.
func (c *Collector) findRotation(ctx context.Context, log *ledger.KnownFile, folders map[string][]source.Entry) (to source.Entry, longer bool, err error) {
	folder, _ := path.Split(log.Name)
	entries, listed := folders[folder]
	if !listed {
		if entries, err = c.listBeside(ctx, folder); err != nil {
			return to, false, err
		}
		folders[folder] = entries
	}
	for _, e := range rotationsOf(log.Name, entries) {
		d, err := c.identify(e.Name, log.Size)
		if errors.Is(err, ErrSource) {
			return to, false, err
		}
		if err == nil && d.startsWith(log.Content) {
			return e, d.size > log.Size, nil
		}
	}
	return to, false, nil
}

func (c *Collector) listBeside(ctx context.Context, folder string) ([]source.Entry, error) {
	if server := c.Plan.Collect.Remote; server != nil && (server.SFTP == nil || !strings.HasPrefix(folder, server.Root)) {
		return nil, nil // nobody appends to an object
	}
	entries, err := source.Beside(ctx, c.Plan.Workflow, folder, c.Scratch)
	if err != nil {
		// The folder may have gone with its files.
		if _, err := c.source.Stat(ctx, folder); errors.Is(err, ErrSource) {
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
	slices.SortStableFunc(rotations, func(a, b source.Entry) int { return cmp.Compare(b.Stat.ModifiedNanos, a.Stat.ModifiedNanos) })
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
