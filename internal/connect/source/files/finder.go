package files

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"

	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/formats/decompress"
	"example.com/weir/profiles"
)

// CopiesPrefix starts the name of each of a workflow's folders in history.store.
func CopiesPrefix(w *profiles.Workflow) string { return w.Name + "-" }

// Finder finds files that were collected earlier, where they were left or were moved to.
type Finder struct {
	workflow      *profiles.Workflow
	server, local *Source
	// lastFound is where a member of each archive was last found. The others are most likely there too.
	lastFound sync.Map
}

// NewFinder returns one that must be closed. It reaches a server as the workflow does now.
func NewFinder(config source.Config) *Finder {
	here := *config.Workflow
	here.Collect.Remote = nil
	local := config
	local.Workflow = &here
	return &Finder{workflow: config.Workflow, server: New(config, Own{}), local: New(local, Own{})}
}

// Close ends the connections.
func (fi *Finder) Close() {
	fi.server.Close()
	fi.local.Close()
}

// DropCopies frees the copies of a server's files, and what has been unpacked. No file may be open.
func (fi *Finder) DropCopies() {
	fi.server.DropCopies()
	fi.local.DropCopies()
	fi.lastFound.Clear()
}

// sourceOf returns nil for a file on a server that the workflow no longer has.
func (fi *Finder) sourceOf(name string) *Source {
	server := fi.workflow.Collect.Remote
	switch {
	case !strings.Contains(name, "://"):
		return fi.local
	case server != nil && server.Kafka == nil && strings.HasPrefix(name, server.Root):
		return fi.server
	}
	return nil
}

// Open opens a file as it is stored.
func (fi *Finder) Open(ctx context.Context, name string) (*source.File, error) {
	if s := fi.sourceOf(name); s != nil {
		return s.OpenBytes(ctx, name)
	}
	return nil, fs.ErrNotExist
}

// Search offers try the names that a file may have now, the likeliest first, until that reports it found.
// The settings are those that it was collected with.
func (fi *Finder) Search(
	ctx context.Context, name string, then *profiles.Collect, try func(name string) (found bool, _ error),
) (found bool, err error) {
	if archive, isMember := source.ArchiveOf(name); isMember {
		found, err = fi.searchMember(ctx, archive, name[len(archive):], then, try)
	}
	if !found && err == nil {
		found, err = fi.searchFile(ctx, name, then, try)
	}
	if !found && err == nil && decompress.IsArchive(name) {
		found, err = fi.searchWithin(ctx, name, try)
	}
	return found, err
}

// searchMember looks for an archive, and tries the member in each that may be it.
func (fi *Finder) searchMember(
	ctx context.Context, archive, member string, then *profiles.Collect, try func(name string) (bool, error),
) (bool, error) {
	tryIn := func(now string) (bool, error) {
		found, err := try(now + member)
		if found {
			fi.lastFound.Store(archive, now)
		}
		return found, err
	}
	if last, known := fi.lastFound.Load(archive); known {
		if found, err := tryIn(last.(string)); found || err != nil {
			return found, err
		}
	}
	return fi.searchFile(ctx, archive, then, tryIn)
}

// searchWithin is for a zip that had one file when it was collected, and may since have come with more.
func (fi *Finder) searchWithin(ctx context.Context, archive string, try func(name string) (bool, error)) (bool, error) {
	s := fi.sourceOf(archive)
	if s == nil {
		return false, nil
	}
	members, err := s.location.Members(ctx, archive)
	if errors.Is(err, source.ErrUnavailable) {
		return false, err
	}
	for _, m := range members {
		if found, err := try(archive + "/" + m.Name); found || err != nil {
			return found, err
		}
	}
	return false, nil
}

func (fi *Finder) searchFile(
	ctx context.Context, name string, then *profiles.Collect, try func(name string) (bool, error),
) (found bool, err error) {
	tried := map[string]bool{}
	offer := func(name string) bool {
		if !tried[name] && !found && err == nil {
			tried[name] = true
			found, err = try(name)
		}
		return found || err != nil
	}
	if offer(name) {
		return found, err
	}
	for _, collect := range []*profiles.Collect{then, &fi.workflow.Collect} {
		for _, moved := range movedNames(collect, name) {
			// A name that was taken got a number.
			for n := 1; fi.exists(ctx, numberedName(moved, n)) || n == 1; n++ {
				if offer(numberedName(moved, n)) {
					return found, err
				}
			}
		}
	}
	rotations, err := fi.rotations(ctx, name)
	for _, rotation := range rotations {
		offer(rotation)
	}
	return found, err
}

func (fi *Finder) exists(ctx context.Context, name string) bool {
	s := fi.sourceOf(name)
	if s == nil {
		return false
	}
	_, err := s.location.driver.stat(ctx, name)
	return err == nil
}

// movedNames returns where collect.after may have moved a file.
func movedNames(collect *profiles.Collect, name string) (names []string) {
	if collect.After.MoveTo == "" {
		return nil
	}
	to := strings.TrimRight(collect.After.MoveTo, "/") + "/"
	for _, from := range collect.From {
		from, _ = SplitGlob(from)
		base, _ := doublestar.SplitPattern(path.Clean(from))
		if within, found := strings.CutPrefix(path.Clean(name), base+"/"); found || base == "." {
			names = append(names, to+within)
		}
	}
	return append(names, to+path.Base(name))
}

// rotations returns the files that a log may have been rotated into.
func (fi *Finder) rotations(ctx context.Context, log string) (names []string, _ error) {
	s := fi.sourceOf(log)
	if s == nil {
		return nil, nil
	}
	own, base := path.Split(log)
	folders := []string{own}
	for _, folder := range s.RotationFolders(log) {
		folders = append(folders, folder+"/")
	}
	for _, folder := range folders {
		units, err := s.ListFolder(ctx, folder)
		if err != nil {
			return nil, err
		}
		for _, unit := range units {
			if unit.Name == folder+base || source.IsRotationOf(unit.Name, folder+base) {
				names = append(names, unit.Name)
			}
		}
	}
	return names, nil
}
