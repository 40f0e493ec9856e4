package catalog

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"

	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/storage/table"
)

// A large reference file would take several times its size in one commit, and again in
// every partition. So it is stored once, under its hash, in commits before its batch
// begins. Each piece is the ledger's version byte and a zstd frame.

// LookupPieceBytes is how much of a file each piece but the last holds.
const LookupPieceBytes = 256 << 10

var lookupFilesKey = []byte(table.CatalogLookupFiles)

// The options are valid, so neither can fail.
var (
	pieceEncoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(LookupPieceBytes))
		return e
	})
	pieceDecoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
		return d
	})
)

// LookupFiles is the reference files that have pieces, by hash.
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

// Delete removes a file and its pieces.
func (files LookupFiles) Delete(w table.Writer, hash string) {
	for offset := int64(0); offset < files[hash].Size; offset += LookupPieceBytes {
		w.Delete(lookupPieceKey(hash, offset))
	}
	delete(files, hash)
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
		if _, err := table.Load(l.table, numbered(table.CatalogReference, uint64(index)), format, &latest); err != nil || isIt(latest) {
			return true, err
		}
	}
	return false, nil
}

func lookupPieceKey(hash string, offset int64) []byte {
	return binary.BigEndian.AppendUint32([]byte(table.CatalogLookupPiece+hash), uint32(offset/LookupPieceBytes))
}

// SaveLookupPiece writes the piece that starts at an offset.
func SaveLookupPiece(w table.Writer, hash string, offset int64, text []byte) {
	w.Put(lookupPieceKey(hash, offset), pieceEncoder().EncodeAll(text, []byte{format.Version}))
}

// OpenLookupFile reads a file that is stored in pieces from a ledger's table.
func OpenLookupFile(table table.Reader, r frame.Reference) *io.SectionReader {
	return io.NewSectionReader(&lookupPieces{table: table, hash: r.Hash}, 0, r.Size)
}

// OpenReference reads a lookup's file as the latest batch had it.
func (l *Catalog) OpenReference(index int) (*io.SectionReader, error) {
	r, err := l.Reference(index)
	if r.Size > 0 {
		return OpenLookupFile(l.table, r), err
	}
	return io.NewSectionReader(bytes.NewReader(r.Text), 0, int64(len(r.Text))), err
}

// lookupPieces is an io.ReaderAt that holds one piece at a time.
type lookupPieces struct {
	table table.Reader
	hash  string

	mu           sync.Mutex
	start        int64 // of text in the file
	stored, text []byte
}

func (p *lookupPieces) ReadAt(dst []byte, offset int64) (n int, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for n < len(dst) {
		at := offset + int64(n)
		if at < p.start || at >= p.start+int64(len(p.text)) {
			if err := p.load(at); err != nil {
				return n, err
			}
		}
		n += copy(dst[n:], p.text[at-p.start:])
	}
	return n, nil
}

func (p *lookupPieces) load(at int64) (err error) {
	p.start, p.text = at-at%LookupPieceBytes, p.text[:0]
	if p.stored, err = p.table.Get(p.stored[:0], lookupPieceKey(p.hash, at)); err != nil {
		return err
	}
	packed, err := format.Open(p.stored)
	if err != nil {
		return err
	}
	text, err := pieceDecoder().DecodeAll(packed, p.text)
	if err != nil || at >= p.start+int64(len(text)) {
		return format.Damaged()
	}
	p.text = text
	return nil
}
