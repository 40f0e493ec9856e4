package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/pkg/sftp"

	"example.com/weir/internal/connect/client"
	"example.com/weir/profiles"
)

// sftpServer is a store on an SFTP server.
type sftpServer struct {
	root string
	from glob
	conn *client.SFTP
}

func newSFTP(r *profiles.Remote, removable bool) *sftpServer {
	return &sftpServer{r.Root, glob{client.SFTPPath(r.Path), removable}, client.NewSFTP(r.SFTP)}
}

func (s *sftpServer) close() { s.conn.Close() }

func (s *sftpServer) path(name string) string {
	return client.SFTPPath(strings.TrimPrefix(name, s.root))
}

func (s *sftpServer) name(path string) string {
	if rest, absolute := strings.CutPrefix(path, "/"); absolute {
		return s.root + rest
	}
	return s.root + "~/" + path
}

// do calls use with a name's path, and again if the connection drops.
func (s *sftpServer) do(ctx context.Context, name string, use func(c *sftp.Client, path string) error) error {
	if !strings.HasPrefix(name, s.root) {
		return fmt.Errorf("%w on %s", fs.ErrNotExist, s.root)
	}
	err := s.conn.Do(ctx, func(c *sftp.Client) error { return use(c, s.path(name)) })
	if errors.Is(err, client.ErrUnreachable) || (err != nil && ctx.Err() != nil) {
		return Unavailable(err)
	}
	return err
}

func stamps(info fs.FileInfo) Stat {
	return Stat{Size: info.Size(), ModifiedNanos: info.ModTime().UnixNano()}
}

// sftpTree adds the path to errors, as the server leaves it out.
type sftpTree struct{ client *sftp.Client }

func (t sftpTree) Stat(name string) (fs.FileInfo, error) {
	info, err := t.client.Stat(name)
	return info, about("stat", name, err)
}

func (t sftpTree) ReadDir(name string) (entries []fs.DirEntry, _ error) {
	infos, err := t.client.ReadDir(name)
	for _, info := range infos {
		entries = append(entries, fs.FileInfoToDirEntry(info))
	}
	return entries, about("list", name, err)
}

func about(op, path string, err error) error {
	if err == nil || errors.As(err, new(*fs.PathError)) {
		return err
	}
	return &fs.PathError{Op: op, Path: path, Err: err}
}

func (s *sftpServer) list(ctx context.Context) (entries []Entry, err error) {
	err = s.do(ctx, s.root, func(c *sftp.Client, _ string) error {
		entries = nil
		err := s.from.walk(sftpTree{c}, func(e Entry, d fs.DirEntry) error {
			info, err := d.Info()
			if d.Type()&fs.ModeSymlink != 0 {
				if info, err = (sftpTree{c}).Stat(e.Name); errors.Is(err, fs.ErrNotExist) {
					return nil
				}
			}
			if err == nil && info.Mode().IsRegular() {
				e.Name, e.Stat = s.name(e.Name), stamps(info)
				entries = append(entries, e)
			}
			return err
		})
		if err == nil {
			_, err = c.RealPath(".") // a connection that is lost can look like a folder's end
		}
		return err
	})
	return entries, err
}

func (s *sftpServer) stat(ctx context.Context, name string) (stat Stat, err error) {
	err = s.do(ctx, name, func(c *sftp.Client, path string) error {
		info, err := sftpTree{c}.Stat(path)
		if err == nil {
			stat = stamps(info)
		}
		return err
	})
	return stat, err
}

func (s *sftpServer) readAt(ctx context.Context, name string, stat Stat, p []byte, offset int64) error {
	return s.do(ctx, name, func(c *sftp.Client, path string) error {
		file, err := c.Open(path)
		if err != nil {
			return about("open", path, err)
		}
		defer func() { _ = file.Close() }() // nothing was written
		n, err := file.ReadAt(p, offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return about("read", path, err)
		}
		info, err := sftpTree{c}.Stat(path)
		if err == nil && (n < len(p) || stamps(info) != stat) {
			return ErrChanged
		}
		return err
	})
}

// checked makes sure of the file on every try: while the connection was down, it may have been replaced.
func (s *sftpServer) checked(
	ctx context.Context, name string, stat Stat, act func(c *sftp.Client, path string) error,
) error {
	again := false
	return s.do(ctx, name, func(c *sftp.Client, path string) error {
		if again {
			if info, err := c.Stat(path); err != nil {
				return err
			} else if stamps(info) != stat {
				return ErrChanged
			}
		}
		again = true
		return act(c, path)
	})
}

func (s *sftpServer) remove(ctx context.Context, name string, stat Stat) error {
	return s.checked(ctx, name, stat, func(c *sftp.Client, path string) error {
		return about("remove", path, c.Remove(path))
	})
}

func (s *sftpServer) rename(ctx context.Context, name string, stat Stat, to string) error {
	to = s.path(to)
	return s.checked(ctx, name, stat, func(c *sftp.Client, from string) error {
		if _, err := c.Lstat(to); err == nil {
			return fs.ErrExist
		}
		if err := c.MkdirAll(path.Dir(to)); err != nil {
			return fmt.Errorf("cannot make the folder %s: %v", path.Dir(to), err) //nolint:errorlint // it is not the file that is missing
		}
		return about("move", from, c.Rename(from, to))
	})
}
