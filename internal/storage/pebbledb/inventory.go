package pebbledb

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"maps"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"example.com/weir/internal/base/codec"
)

// An inventory says, by file name, how much of each write-ahead log and MANIFEST
// has been synced. Pebble itself takes a missing or broken end of such a file for a
// write that a crash cut short, and silently goes back to an earlier state.
//
// The inventory on disk may say less than is durable, but never more: an entry grows
// after its file is synced, and is durably gone before its file is. So it needs no
// sync for a commit, and the loss of the inventory alone does no harm.
//
// It is written in place, as a CRC-32C of the body, the body's length, and the body.
type inventory map[string]extent

// extent is the first bytes of a file.
type extent struct {
	Bytes int64  `json:"bytes"`
	CRC   uint32 `json:"crc"`
}

const inventoryHeaderBytes = 4 + 4

var (
	inventoryFormat = codec.Format{Name: "the inventory of a data folder", Version: 1}
	castagnoli      = crc32.MakeTable(crc32.Castagnoli)
)

// Write makes the extent longer by p.
func (e *extent) Write(p []byte) (int, error) {
	e.Bytes += int64(len(p))
	e.CRC = crc32.Update(e.CRC, castagnoli, p)
	return len(p), nil
}

func (v inventory) marshal() []byte {
	body := inventoryFormat.Marshal(v)
	header := binary.BigEndian.AppendUint32(nil, crc32.Checksum(body, castagnoli))
	header = binary.BigEndian.AppendUint32(header, uint32(len(body)))
	return append(header, body...)
}

// loadInventory returns nil for one that is missing or damaged.
func loadInventory(disk vfs.FS, path string) (inventory, error) {
	file, err := disk.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(file)
	err = errors.Join(err, file.Close())
	if err != nil || len(data) < inventoryHeaderBytes {
		return nil, err
	}
	sum := binary.BigEndian.Uint32(data)
	length := binary.BigEndian.Uint32(data[4:])
	body := data[inventoryHeaderBytes:]
	body = body[:min(int64(length), int64(len(body)))]
	if len(body) == 0 || crc32.Checksum(body, castagnoli) != sum {
		return nil, nil
	}
	var v inventory
	err = inventoryFormat.Unmarshal(body, &v)
	return v, err
}

func (v inventory) names() []string { return slices.Sorted(maps.Keys(v)) }

// check compares the files in a folder with what was synced.
func (v inventory) check(disk vfs.FS, dir string) error {
	for _, name := range v.names() {
		want := v[name]
		if want.Bytes == 0 {
			continue
		}
		got, err := measure(disk, disk.PathJoin(dir, name), want.Bytes)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return Damage(fmt.Errorf("pebble/%s is missing", name))
		case err != nil:
			return err
		case got.Bytes < want.Bytes:
			return Damage(fmt.Errorf("pebble/%s has %d of the %d bytes that were written", name, got.Bytes, want.Bytes))
		case got != want:
			return Damage(fmt.Errorf("pebble/%s is not what was written", name))
		}
	}
	return nil
}

// measure reads up to mostBytes of a file.
func measure(disk vfs.FS, path string, mostBytes int64) (extent, error) {
	var e extent
	file, err := disk.Open(path)
	if err != nil {
		return e, err
	}
	_, err = io.Copy(&e, io.LimitReader(file, mostBytes))
	return e, errors.Join(err, file.Close())
}
