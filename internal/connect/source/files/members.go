package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"example.com/weir/internal/base/cpu"
	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/formats/decompress"
)

// This file lists the members of archives. It opens an archive only if the members that
// are collected do not add up to it: see source.ArchiveStat.

// zipListBytes is more than the list at the end of a zip of one file takes.
const zipListBytes = 128 << 10

// contents is what was found in one version of an archive. With neither members nor a fault, it is read as one file.
type contents struct {
	stat    source.Stat
	members []source.Unit
	fault   error
}

// addKnownMembers gives each archive the members that were collected from it, as they were then, in name order.
func addKnownMembers(cursor source.Cursor, files []file) {
	archives := map[string]*file{}
	for i, f := range files {
		if decompress.IsArchive(f.Name) {
			archives[f.Name] = &files[i]
		}
	}
	if len(archives) == 0 {
		return
	}
	for name, stat := range cursor.InPlace() {
		for i := range len(name) {
			if name[i] == '/' && archives[name[:i]] != nil && !isListed(files, name) {
				f := archives[name[:i]]
				f.members = append(f.members, source.Unit{Name: name, Stat: stat})
			}
		}
	}
	for _, f := range archives {
		slices.SortFunc(f.members, func(a, b source.Unit) int { return strings.Compare(a.Name, b.Name) })
	}
}

func isListed(files []file, name string) bool {
	_, found := slices.BinarySearchFunc(files, name, func(f file, name string) int {
		return strings.Compare(f.Name, name)
	})
	return found
}

// memberStat returns the Stat of one among some members of an archive whose content has a hash.
func (f file) memberStat(size int64, members int, hash uint64) source.Stat {
	stat := f.Stat
	stat.Size = size
	stat.Archive = source.ArchiveStat{Size: f.Stat.Size, Hash: hash, Members: members, Choice: f.choice.hash()}
	return stat
}

// collectedMembers returns the known members of the archive as it stands, or nil unless those are all that it has.
func (f file) collectedMembers() []source.Unit {
	members := slices.DeleteFunc(slices.Clone(f.members), func(m source.Unit) bool {
		return m.Stat != f.memberStat(m.Stat.Size, m.Stat.Archive.Members, m.Stat.Archive.Hash)
	})
	if len(members) == 0 || len(members) != members[0].Stat.Archive.Members {
		return nil
	}
	return members
}

// openArchives gives each archive among the files its members. It fails only if the whole source does.
func (s *Source) openArchives(ctx context.Context, cursor source.Cursor, files []file) error {
	var unknown []*file
	for i := range files {
		f := &files[i]
		switch {
		case !decompress.IsArchive(f.Name):
		case f.isCollected(cursor):
			f.members = f.collectedMembers()
		case f.Waiting:
			f.wait()
		default:
			unknown = append(unknown, f)
		}
	}
	found := make([]contents, len(unknown))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(max(cpu.Count, s.Traits().Parallel))
	for i, f := range unknown {
		group.Go(func() error {
			found[i] = s.look(ctx, cursor, *f)
			if errors.Is(found[i].fault, source.ErrUnavailable) {
				return found[i].fault
			}
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return source.Unavailable(err)
	}
	s.opened = map[string]contents{}
	for i, f := range unknown {
		s.enter(f, found[i], files)
	}
	return nil
}

// enter gives an archive what was found in it.
func (s *Source) enter(f *file, found contents, files []file) {
	if errors.Is(found.fault, source.ErrChanged) || errors.Is(found.fault, fs.ErrNotExist) {
		if !s.config.Watching {
			s.config.Logger.Warn("left a file for the next batch",
				zap.String("file", f.Name), zap.Error(errors.New("it is being written, or has gone")))
		}
		f.Waiting = true
		f.wait()
		return
	}
	if !f.Fresh {
		s.opened[f.Name] = found
	}
	f.Fault = found.fault
	if i := slices.IndexFunc(found.members, func(m source.Unit) bool { return isListed(files, m.Name) }); i >= 0 {
		f.Fault = fmt.Errorf("%s is both a member of it and an object of its own; rename one of the two, "+
			"or leave it out of collect.from", found.members[i].Name)
	}
	if f.Fault != nil {
		f.wait()
	} else {
		f.members = found.members
	}
}

// wait keeps the known members of an archive in the listing while it cannot be read. If they were
// taken for gone, one that comes again with changes would pass for a new file.
func (f *file) wait() {
	for i := range f.members {
		f.members[i].Waiting = true
	}
}

// look finds what an archive holds. A watcher does not open one again that has a rejected member.
func (s *Source) look(ctx context.Context, cursor source.Cursor, f file) contents {
	if earlier, opened := s.opened[f.Name]; opened && earlier.stat == f.Stat {
		return earlier
	}
	found := contents{stat: f.Stat}
	if s.HasWriter(f.Name) {
		found.fault = source.ErrChanged
		return found
	}
	isOneFile, err := s.isOneFile(ctx, cursor, f)
	if err == nil && !isOneFile {
		found.members, err = s.listMembers(ctx, f)
	}
	found.fault = err
	if s.Changed(f.Unit) {
		found.fault = source.ErrChanged
	}
	return found
}

// isOneFile reports whether an archive is read under its own name, like any compressed file. A zip of one text is,
// unless collect.from names members, or that text has been collected as a member.
func (s *Source) isOneFile(ctx context.Context, cursor source.Cursor, f file) (bool, error) {
	if f.choice != nil || !decompress.IsZip(f.Name) {
		return false, nil
	}
	var stored *source.File
	var err error
	if f.Stat.Size > 8*zipListBytes { // so that only the reader who gets it fetches all of it
		stored, err = s.location.openPart(ctx, f.Name, f.Stat.Size-zipListBytes, zipListBytes)
	} else {
		stored, err = s.location.Open(ctx, f.Name)
	}
	if err != nil {
		return false, err
	}
	defer func() { _ = stored.Close() }() // nothing was written
	member, is := decompress.OnlyText(stored, stored.Size(), &s.collect.Format)
	if !is {
		return false, nil
	}
	_, wasMember := cursor.Collected(f.Name + "/" + member)
	return !wasMember, nil
}

// listMembers returns those that are input. It fails if none is, so that the archive is neither forgotten nor deleted.
func (s *Source) listMembers(ctx context.Context, f file) ([]source.Unit, error) {
	all, err := s.location.Members(ctx, f.Name)
	if err != nil {
		return nil, err
	}
	var chosen []decompress.Member
	var hash xxh3.Hasher
	for _, m := range all {
		_, _ = fmt.Fprintln(&hash, m.Name, m.Hash.Hi, m.Hash.Lo) // never fails
		if f.choice.takes(m.Name) {
			chosen = append(chosen, m)
		}
	}
	if chosen == nil {
		return nil, fmt.Errorf("no member matches %s; it holds others, such as %q. "+
			"Correct collect.from, where ** stands for any folders", strings.Join(f.choice, " or "), all[0].Name)
	}
	units := make([]source.Unit, len(chosen))
	for i, m := range chosen {
		stat := f.memberStat(m.Size, len(chosen), hash.Sum64())
		units[i] = source.Unit{Name: f.Name + "/" + m.Name, Stat: stat, Fresh: f.Fresh}
	}
	return units, nil
}

// Members returns an archive's, in name order and without those that are hidden or temporary.
// It fails if none is left.
func (l *Location) Members(ctx context.Context, archive string) ([]decompress.Member, error) {
	all, err := l.archives.members(ctx, archive)
	visible := slices.DeleteFunc(slices.Clone(all), func(m decompress.Member) bool {
		return isTemporary(m.Name) || strings.HasPrefix(m.Name, "__MACOSX/")
	})
	if err == nil && len(visible) == 0 {
		err = errors.New("the archive holds no file, apart from any that are hidden or temporary; take it away")
	}
	return visible, err
}
