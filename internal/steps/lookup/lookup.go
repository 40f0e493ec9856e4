// Package lookup finds a record's row in a reference file.
//
// A reference file is read whole or not at all. A bad or ambiguous row in a rate
// plan would give wrong figures for other records too, so it is an error.
package lookup

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"example.com/weir/internal/formats/parse"
	"example.com/weir/internal/record/reject"
	"example.com/weir/profiles"
)

// MaxFileBytes is for a reference file. Its rows are held in memory, and it is stored with the first batch to use it.
const MaxFileBytes = 64_000_000

// Reference is a reference file, as one step reads it.
type Reference struct {
	Name, Path string
	// Fetch, unless it is nil, makes the file anew each time, in place of Path.
	Fetch func(context.Context) (*os.File, error)
	Label string // a short name for what it fetches

	Format profiles.Format  // whose Fields are the values to look up
	Keys   []profiles.Field // the columns that must match exactly
	Prefix string           // the column of prefixes, if any
	Bounds []profiles.Field // the columns from and perhaps to, if rows hold for a range
	Tiers  bool             // a key and range has a row for each tier, whose first value is its up_to

	mu        sync.Mutex
	last      *Table // so that all of a process's partitions share one
	untrimmed *Reference
}

// Step returns the name of the step that reads it, for a message.
func (r *Reference) Step() string {
	if r.Tiers {
		return "tiers"
	}
	return "lookup"
}

// ownKeys rewords the advice in a parser's error for this step's settings.
func (r *Reference) ownKeys() *strings.Replacer {
	keys := []string{" collect.", " " + r.Step() + "."}
	if r.Bounds != nil {
		keys = append(keys, "set the field's layout", "set range.layout, or the field's layout")
	}
	return strings.NewReplacer(keys...)
}

// File is a reference file that is open.
type File struct {
	Hash      string // its SHA-256
	Size      int64
	Reference *Reference
	file      *os.File
}

// Open returns the file as it is now.
func (r *Reference) Open(ctx context.Context) (*File, error) {
	open := r.Fetch
	if open == nil {
		open = func(context.Context) (*os.File, error) { return os.Open(r.Path) }
	}
	file, err := open(ctx)
	if err != nil {
		return nil, err
	}
	f := &File{Reference: r, file: file}
	f.Hash, f.Size, err = digest(io.NewSectionReader(file, 0, MaxFileBytes+1))
	if err == nil && f.Size > MaxFileBytes {
		err = fmt.Errorf("%s: a reference file can be at most %d MB", r.Name, MaxFileBytes/1_000_000)
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// Check makes the file's table, or says why no batch may begin with it.
func (f *File) Check() (*Table, error) {
	open := func() (*io.SectionReader, error) { return io.NewSectionReader(f.file, 0, f.Size), nil }
	t, err := f.Reference.Table(f.Hash, open)
	if err != nil {
		return nil, err
	}
	// Table does not ask this, as a batch that has begun must be able to end.
	if line, err := t.altered.check(); err != nil {
		return nil, errors.New(reject.Describe(f.Reference.Name, line, err.Error()))
	}
	return t, nil
}

// Now returns the table of the file as it is now, if a batch could begin with that.
func (r *Reference) Now(ctx context.Context) (*Table, error) {
	file, err := r.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return file.Check()
}

// Pieces visits the content in order. It fails at the end if that is no longer what Open saw.
func (f *File) Pieces(size int64, visit func(offset int64, text []byte) error) error {
	sum := sha256.New()
	buf := make([]byte, min(size, f.Size))
	for offset := int64(0); offset < f.Size; offset += size {
		text := buf[:min(size, f.Size-offset)]
		if _, err := f.file.ReadAt(text, offset); errors.Is(err, io.EOF) {
			return changed(f.Reference.Name)
		} else if err != nil {
			return err
		}
		sum.Write(text)
		if err := visit(offset, text); err != nil {
			return err
		}
	}
	if hex.EncodeToString(sum.Sum(nil)) != f.Hash {
		return changed(f.Reference.Name)
	}
	return nil
}

// Close closes the file.
func (f *File) Close() {
	_ = f.file.Close() // nothing was written
}

// Table returns the table for the content with a hash. It calls open only if it must.
func (r *Reference) Table(hash string, open func() (*io.SectionReader, error)) (*Table, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.last != nil && r.last.hash == hash {
		return r.last, nil
	}
	content, err := open()
	if err != nil {
		return nil, err
	}
	r.last = nil // so that its memory can serve the next
	t, err := r.parse(hash, content)
	// The file may have been written to between the passes over it.
	now, _, readErr := digest(content)
	switch {
	case readErr != nil:
		return nil, readErr
	case now != hash:
		return nil, changed(r.Name)
	case err != nil:
		var line int64
		if at, ok := errors.AsType[*parse.Error](err); ok {
			line = at.Line
		}
		// The settings that its advice names are the lookup's own.
		return nil, errors.New(reject.Describe(r.Name, line, r.ownKeys().Replace(err.Error())))
	}
	r.last = t
	return t, nil
}

// Untrimmed returns the reference that keeps the spaces which were trimmed from one
// of its tables, or nil if there were none.
func (r *Reference) Untrimmed(t *Table) *Reference {
	if !t.spaced || r.Format.KeepSpaces {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.untrimmed == nil {
		r.untrimmed = &Reference{Name: r.Name, Path: r.Path, Format: r.Format, Keys: r.Keys, Prefix: r.Prefix}
		r.untrimmed.Bounds, r.untrimmed.Tiers = r.Bounds, r.Tiers
		r.untrimmed.Format.KeepSpaces = true
	}
	return r.untrimmed
}

func digest(content io.Reader) (hash string, size int64, err error) {
	sum := sha256.New()
	size, err = io.Copy(sum, content)
	return hex.EncodeToString(sum.Sum(nil)), size, err
}

func changed(name string) error {
	return fmt.Errorf("%s changed while it was read; write the new file beside it, and then rename that over it", name)
}
