package rows

import (
	"context"
	"os"
	"sync"

	"example.com/weir/internal/base/fsutil"
	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/storage/blob"
	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
)

// Shelf is where the text of the units is stored, by their serial numbers. It is the workflow's history, so that
// the text need not be stored again for corrections.
type Shelf interface {
	// Shelved returns a blob with pieces of pieceBytes.
	Shelved(serial int) blob.Blob
	Into(txn *txlog.Txn, serial int) table.Writer
	View(ctx context.Context, log txlog.Log, serial int) (txlog.View, error)
}

const pieceBytes = blob.InsertBytes

func (u *unit) pieces() int { return int((u.Size + pieceBytes - 1) / pieceBytes) }

// openText is safe for concurrent use.
func (s *Source) openText(ctx context.Context, u *unit) (*source.File, error) {
	text, file := s.own.Shelf.Shelved(u.Serial), &source.File{}
	if s.cache != nil {
		file.SectionReader = text.Open(s.cache, u.Size)
		return file, s.cache.fill(text, u.pieces(), func() (txlog.View, error) {
			return s.own.Shelf.View(ctx, s.config.Log, u.Serial)
		})
	}
	view, err := s.own.Shelf.View(ctx, s.config.Log, u.Serial)
	if err == nil {
		file.SectionReader, file.Closer = text.Open(view, u.Size), viewCloser{view}
	}
	return file, err
}

type viewCloser struct{ view txlog.View }

func (c viewCloser) Close() error {
	c.view.Close()
	return nil
}

// cache has pieces in a scratch file, as to view the shelf on Kafka is to read all of a partition of history.
// It is safe for concurrent use.
type cache struct {
	table.Reader // of which it has only Get
	dir          string

	filling sync.Mutex
	mu      sync.RWMutex
	file    *os.File
	size    int64
	places  map[string][2]int64 // offsets and sizes
}

func (c *cache) put(key, value []byte) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.file == nil {
		if c.file, err = fsutil.Scratch(c.dir); err != nil {
			return err
		}
		c.size, c.places = 0, map[string][2]int64{}
	}
	if _, err := c.file.WriteAt(value, c.size); err != nil {
		return err
	}
	c.places[string(key)] = [2]int64{c.size, int64(len(value))}
	c.size += int64(len(value))
	return nil
}

// Get implements table.Reader.
func (c *cache) Get(dst, key []byte) ([]byte, error) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	place, found := c.places[string(key)]
	if !found {
		return dst, nil
	}
	dst = append(dst, make([]byte, place[1])...)
	_, err := c.file.ReadAt(dst[len(dst)-int(place[1]):], place[0])
	return dst, err
}

// fill fetches the pieces of a text that an earlier collector has stored.
func (c *cache) fill(text blob.Blob, pieces int, open func() (txlog.View, error)) (err error) {
	c.filling.Lock()
	defer c.filling.Unlock()
	var view txlog.View
	for number := 0; number < pieces && err == nil; number++ {
		key := text.Key(number)
		c.mu.RLock()
		_, found := c.places[string(key)]
		c.mu.RUnlock()
		if found {
			continue
		}
		if view == nil {
			if view, err = open(); err != nil {
				return err
			}
			defer view.Close()
		}
		var value []byte
		if value, err = view.Get(nil, key); err == nil {
			err = c.put(key, value)
		}
	}
	return err
}

// clear can be called on nil.
func (c *cache) clear() {
	if c != nil && c.file != nil {
		_ = c.file.Close() // it is scratch
		c.file, c.places = nil, nil
	}
}
