// Package verify reads all that an embedded data folder holds, and changes none of it.
//
// A run checks only what it reads, so damage can lie unseen until the last good backup is gone.
package verify

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"

	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/jobs/payload"
	"example.com/weir/internal/jobs/service"
	"example.com/weir/internal/storage/backend"
	"example.com/weir/internal/storage/txlog/embedded"
	"example.com/weir/profiles"
)

// Folder checks the log, and the large messages that its jobs need. With no
// repository it looks for those in the data folder, if that has a place for them.
// It returns kv.ErrEmpty if there is no log.
func Folder(ctx context.Context, data string, large *payload.Repository) (err error) {
	log, err := embedded.Inspect(vfs.Default, backend.EmbeddedDir(data))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, log.Close()) }()
	read := func(message machine.Large) error {
		_, err := large.Get(ctx, message)
		return err
	}
	if large == nil {
		if read, err = localReader(ctx, backend.LargeDir(data)); err != nil {
			return err
		}
	}
	return service.EachLarge(ctx, log, func(j *machine.Job) error {
		if err := read(j.Large); err != nil {
			return fmt.Errorf("job %q of queue %s: %w", j.ID, j.Queue, err)
		}
		return nil
	})
}

// localReader finds large messages at any depth, as their base_path is not known.
func localReader(ctx context.Context, root string) (read func(machine.Large) error, _ error) {
	folders := map[string]string{} // by a message's name
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil {
			folders[entry.Name()] = filepath.Dir(path)
		}
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return func(machine.Large) error { return nil }, nil // they are kept elsewhere
	}
	return func(message machine.Large) error {
		folder, found := folders[message.Name]
		if !found {
			return fmt.Errorf("its arguments, %s, are missing from %s; "+
				"restore that file from a backup, or cancel the job. "+
				"If large_messages.repository names another place, delete that folder", message.Name, root)
		}
		local, err := payload.New(profiles.LargeMessages{}, folder)
		if err == nil {
			_, err = local.Get(ctx, message)
		}
		return err
	}, err
}
