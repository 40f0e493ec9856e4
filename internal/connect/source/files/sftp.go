package files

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
	"example.com/weir/internal/connect/source"
	"example.com/weir/profiles"
)

// sftpServer is the driver for an SFTP server.
type sftpServer struct {
	root string
	conn *client.SFTP
}

func newSFTP(r *profiles.Remote) *sftpServer {
	return &sftpServer{r.Root, client.NewSFTP(r.SFTP)}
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
		return source.Unavailable(err)
	}
	return err
}

func statOfInfo(info fs.FileInfo) source.Stat {
	return source.Stat{Size: info.Size(), ModifiedNanos: info.ModTime().UnixNano()}
}

// sftpTree adds the path to errors, as the server leaves it out.
type sftpTree struct{ conn *sftp.Client }

func (t sftpTree) Stat(name string) (fs.FileInfo, error) {
	info, err := t.conn.Stat(name)
	return info, client.WithPath("stat", name, err)
}

func (t sftpTree) ReadDir(name string) (entries []fs.DirEntry, _ error) {
	infos, err := t.conn.ReadDir(name)
	for _, info := range infos {
		entries = append(entries, fs.FileInfoToDirEntry(info))
	}
	return entries, client.WithPath("list", name, err)
}

func (s *sftpServer) list(ctx context.Context, from glob) (entries []Entry, err error) {
	from.text = s.path(from.text)
	err = s.do(ctx, s.root, func(c *sftp.Client, _ string) error {
		entries = nil
		err := from.walk(sftpTree{c}, func(e Entry, d fs.DirEntry) error {
			info, err := d.Info()
			if d.Type()&fs.ModeSymlink != 0 {
				if info, err = (sftpTree{c}).Stat(e.Name); errors.Is(err, fs.ErrNotExist) {
					return nil
				}
			}
			if err == nil && info.Mode().IsRegular() {
				e.Name = s.name(e.Name)
				e.Stat = statOfInfo(info)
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

func (s *sftpServer) stat(ctx context.Context, name string) (stat source.Stat, err error) {
	err = s.do(ctx, name, func(c *sftp.Client, path string) error {
		info, err := sftpTree{c}.Stat(path)
		if err == nil {
			stat = statOfInfo(info)
		}
		return err
	})
	return stat, err
}

func (s *sftpServer) isFile(ctx context.Context, name string) (is bool, _ error) {
	err := s.do(ctx, name, func(c *sftp.Client, path string) error {
		info, err := sftpTree{c}.Stat(path)
		is = err == nil && info.Mode().IsRegular()
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return is, err
}

func (s *sftpServer) readAt(ctx context.Context, name string, stat source.Stat, p []byte, offset int64) error {
	return s.do(ctx, name, func(c *sftp.Client, path string) error {
		file, err := c.Open(path)
		if err != nil {
			return client.WithPath("open", path, err)
		}
		defer func() { _ = file.Close() }() // nothing was written
		n, err := file.ReadAt(p, offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return client.WithPath("read", path, err)
		}
		info, err := sftpTree{c}.Stat(path)
		if err == nil && (n < len(p) || statOfInfo(info) != stat) {
			return source.ErrChanged
		}
		return err
	})
}

// doIfUnchanged is do, with a check of the file before every retry: while the
// connection was down, it may have been replaced.
func (s *sftpServer) doIfUnchanged(
	ctx context.Context, name string, stat source.Stat, act func(c *sftp.Client, path string) error,
) error {
	again := false
	return s.do(ctx, name, func(c *sftp.Client, path string) error {
		if again {
			info, err := c.Stat(path)
			if err != nil {
				return err
			}
			if statOfInfo(info) != stat {
				return source.ErrChanged
			}
		}
		again = true
		return act(c, path)
	})
}

func (s *sftpServer) remove(ctx context.Context, name string, stat source.Stat) error {
	return s.doIfUnchanged(ctx, name, stat, func(c *sftp.Client, path string) error {
		return client.WithPath("remove", path, c.Remove(path))
	})
}

func (s *sftpServer) rename(ctx context.Context, name string, stat source.Stat, to string) error {
	to = s.path(to)
	return s.doIfUnchanged(ctx, name, stat, func(c *sftp.Client, from string) error {
		if _, err := c.Lstat(to); err == nil {
			return fs.ErrExist
		}
		if err := c.MkdirAll(path.Dir(to)); err != nil {
			//nolint:errorlint // it is not the file that is missing
			return fmt.Errorf("cannot make the folder %s: %v", path.Dir(to), err)
		}
		return client.WithPath("move", from, c.Rename(from, to))
	})
}
