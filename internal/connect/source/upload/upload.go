// Package upload keeps the records that were posted to a workflow, until its collector has taken them.
//
// A post is a file in a table that any node can add to. It is there whole or not at
// all, and never changes. The collector treats it as any other file, so the catalog's
// knowledge of files is what counts it once. An Inbox tells the sender whether it is a repeat.
package upload

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"io/fs"
	"strings"
	"time"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/storage/blob"
	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
)

// MaxBytes is the size of the largest post.
const MaxBytes = 16_000_000

const (
	scheme      = "posted://"
	namePrefix  = table.UploadName  // then a name: its size
	piecePrefix = table.UploadPiece // then a name and a number

	keySeparator   = "-key-"
	keyDigestBytes = 12
)

var format = codec.Format{Name: "posted records", Version: 2}

var layout = blob.Layout{Format: format, PieceBytes: blob.InsertBytes}

// Is reports whether a file's name is that of a post.
func Is(name string) bool { return strings.HasPrefix(name, scheme) }

// storedPost is a post.
type storedPost struct {
	Name string `json:"name"`
	Size int    `json:"size"`
	Hash string `json:"hash,omitempty"` // that its receipt has; a post of version 1 has neither
}

// NewName returns a name that sorts by time. It holds a digest of the idempotency key, unless that is empty.
func NewName(now time.Time, key, extension string) string {
	name := scheme + now.UTC().Format("20060102T150405.000000Z-") + strings.ToLower(rand.Text()[:10])
	if key != "" {
		digest := sha256.Sum256([]byte(key))
		name += keySeparator + hex.EncodeToString(digest[:keyDigestBytes])
	}
	return name + extension
}

// keyDigest returns what a post's name holds of its key. It is empty for any other name.
func keyDigest(name string) string {
	if !Is(name) {
		return ""
	}
	_, rest, _ := strings.Cut(name, keySeparator)
	digest, _, _ := strings.Cut(rest, ".")
	return digest
}

func contentOf(name string) blob.Blob { return layout.At([]byte(piecePrefix + name + "\x00")) }

func add(txn *txlog.Txn, table string, p Post) {
	name, content := p.Name, p.Content
	contentOf(name).Append(txn.Into(table), 0, content)
	txn.Insert(table, []byte(namePrefix+name), format.Marshal(storedPost{name, len(content), p.Hash}))
}

// remove deletes a post with txn.
func remove(txn *txlog.Txn, table string, f storedPost) {
	txn.Insert(table, []byte(namePrefix+f.Name), nil)
	contentOf(f.Name).Delete(txn.Into(table), 0, layout.Pieces(int64(f.Size)))
}

// list returns the posts in name order.
func list(view table.Reader) (files []storedPost, err error) {
	err = table.LoadAll(view, []byte(namePrefix), format, func(f *storedPost) error {
		files = append(files, *f)
		return nil
	})
	return files, err
}

// read returns a post's content, or fs.ErrNotExist.
func read(view table.Reader, name string) ([]byte, error) {
	var f storedPost
	if found, err := table.Load(view, []byte(namePrefix+name), format, &f); err != nil {
		return nil, err
	} else if !found {
		return nil, fs.ErrNotExist
	}
	content := bytes.NewBuffer(make([]byte, 0, min(f.Size, MaxBytes)))
	err := contentOf(name).Copy(content, view, layout.Pieces(int64(f.Size)))
	if err == nil && content.Len() != f.Size {
		err = format.Damaged()
	}
	return content.Bytes(), err
}
