package catalog

import (
	"bytes"
	"io"
	"slices"

	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/storage/blob"
	"example.com/weir/internal/storage/table"
)

// A large reference file would take several times its size in one commit, and again in
// every partition. So it is stored once, under its hash, in commits before its batch
// begins. Each piece is the catalog's version byte and a zstd frame.

// LookupPieceBytes is how much of a file each piece but the last holds.
const LookupPieceBytes = 256 << 10

var lookupFilesKey = []byte(table.CatalogLookupFiles)

var lookupLayout = blob.Layout{Format: format, PieceBytes: LookupPieceBytes, Compression: blob.Zstd}

// LookupFiles is the files in use that have pieces, by hash. For history, the small ones and the workflow have too.
type LookupFiles map[string]LookupFile

// LookupFile is listed with its first piece, so that a crash leaves none behind for good.
type LookupFile struct {
	Size  int64 `json:"size"`
	Whole bool  `json:"whole,omitempty"`
}

// LookupFiles reads the list as committed.
func (l *Catalog) LookupFiles() (LookupFiles, error) {
	files := LookupFiles{}
	_, err := table.Load(l.table, lookupFilesKey, format, &files)
	return files, err
}

// Save writes the list.
func (files LookupFiles) Save(w table.Writer) { w.Put(lookupFilesKey, format.Marshal(files)) }

// Add stores a file that is small enough for one commit.
func (files LookupFiles) Add(w table.Writer, hash string, text []byte) {
	lookupBlob(hash).Append(w, 0, text)
	files[hash] = LookupFile{Size: int64(len(text)), Whole: true}
	files.Save(w)
}

// NeedsLookupFile reports whether a batch that is unfinished, or one that a timeout may begin, would read a file.
func (l *Catalog) NeedsLookupFile(hash string, lookups int) (bool, error) {
	isIt := func(r frame.Reference) bool { return r.Hash == hash }
	for _, b := range l.Unfinished() {
		if slices.ContainsFunc(b.Begin.References, isIt) {
			return true, nil
		}
	}
	for index := range lookups {
		var latest frame.Reference
		key := numbered(table.CatalogReference, uint64(index))
		if _, err := table.Load(l.table, key, format, &latest); err != nil || isIt(latest) {
			return true, err
		}
	}
	return false, nil
}

func lookupBlob(hash string) blob.Blob {
	return lookupLayout.At([]byte(table.CatalogLookupPiece + hash))
}

// SaveLookupPiece writes the piece that starts at an offset.
func SaveLookupPiece(w table.Writer, hash string, offset int64, text []byte) {
	lookupBlob(hash).Put(w, int(offset/LookupPieceBytes), text)
}

// OpenLookupFile reads a file that is stored in pieces from a catalog's table.
func OpenLookupFile(table table.Reader, r frame.Reference) *io.SectionReader {
	return lookupBlob(r.Hash).Open(table, r.Size)
}

// OpenReference reads a lookup's file as the latest batch had it.
func (l *Catalog) OpenReference(index int) (*io.SectionReader, error) {
	r, err := l.Reference(index)
	if r.Size > 0 {
		return OpenLookupFile(l.table, r), err
	}
	return io.NewSectionReader(bytes.NewReader(r.Text), 0, int64(len(r.Text))), err
}
