package files

import (
	"context"
	"errors"
	"os"
	"path"
	"strings"

	"example.com/weir/internal/connect/source"
)

// ListFolder returns a folder's files, whether or not collect.from matches them.
// A folder that has gone has none. Nor has an archive or a bucket, as nobody appends to a member or an object.
func (s *Source) ListFolder(ctx context.Context, folder string) (units []source.Unit, _ error) {
	if archive, err := s.location.archiveOf(ctx, folder); archive != "" || errors.Is(err, source.ErrUnavailable) {
		return nil, err
	}
	everything := *s.config.Workflow
	everything.Collect.From = []string{escapeGlob.Replace(folder) + "*"}
	if server := s.collect.Remote; server != nil {
		below, onServer := strings.CutPrefix(folder, server.Root)
		if server.SFTP == nil || !onServer {
			return nil, nil
		}
		everything.Collect.From = []string{server.Root + escapeGlob.Replace(below) + "*"}
	}
	location := NewLocation(&everything, s.config.Scratch)
	entries, err := location.List(ctx)
	location.Close()
	if err != nil {
		if _, err := s.location.driver.stat(ctx, folder); errors.Is(err, source.ErrUnavailable) {
			return nil, err
		}
	}
	for _, e := range entries {
		units = append(units, source.Unit{Name: e.Name, Stat: e.Stat})
	}
	return units, ctx.Err()
}

// RotationFolders returns the folders within a local log's own, and then those beside it.
func (s *Source) RotationFolders(name string) (folders []string) {
	if !s.location.isLocal() {
		return nil
	}
	own := path.Dir(name)
	for _, parent := range []string{own, path.Join(own, "..")} {
		entries, _ := os.ReadDir(s.location.canonical(parent)) // what cannot be listed shows no rotation
		for _, e := range entries {
			folder := path.Join(parent, e.Name())
			if e.IsDir() && folder != own && !strings.HasPrefix(e.Name(), ".") {
				folders = append(folders, folder)
			}
		}
	}
	return folders
}
