package source

import (
	"bytes"
	"context"
	"errors"
	"io"

	"example.com/weir/internal/formats/avro"
	"example.com/weir/internal/formats/decompress"
	"example.com/weir/internal/formats/parse"
	"example.com/weir/profiles"
)

// Text is an open unit, decompressed and decoded, as a parser reads it.
type Text struct {
	*decompress.Text
	// File is the stored bytes behind the text. It is nil for a text that is made as it is read.
	File *File
	// Preamble is how many bytes at the start hold no record of the unit.
	Preamble int64
	// LineOffset is added to the text's line numbers, which count from 1.
	LineOffset int64
	// Shelved, unless it is 0, is the number under which the source has stored the file in history itself.
	Shelved int
}

// FileText returns the text of a file, whose format is as the settings say, or else as its name does.
// It takes the file over, and closes it after an error too.
func FileText(name string, file *File, format *profiles.Format) (*Text, error) {
	text, err := decompress.Open(name, file, file.Size(), format)
	if kind := parse.KindOf(beforeRotation(name)); err == nil && text.Kind == "" && kind != "" {
		text.Close() // how it is decoded depends on its format
		rotated := *format
		rotated.Kind = kind
		text, err = decompress.Open(name, file, file.Size(), &rotated)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &Text{Text: text, File: file}, nil
}

// JSONLines returns a text that a source makes itself, with a JSON object on each line that is not empty.
func JSONLines(lines io.Reader) *Text {
	return &Text{Text: &decompress.Text{Reader: lines, Kind: "jsonl", Generated: true}}
}

// AsAvro says that the lines which a source makes are messages, as package avro writes them, and no JSON.
func (t *Text) AsAvro(schemas func(id uint32) (avro.Definition, error)) {
	t.Kind, t.Schemas = "avro", schemas
}

// Decoder is what a Source also implements if it needs more than a record's own bytes to read it.
type Decoder interface {
	// Decode returns the text to replay in place of a reject's, or nil if it has no better.
	Decode(ctx context.Context, raw []byte) ([]byte, error)
}

// Close frees what reading needed, and closes the file.
func (t *Text) Close() {
	t.Text.Close()
	if t.File != nil {
		_ = t.File.Close() // nothing was written
	}
}

// File is an open file's bytes, up to the size that it had when it was opened.
type File struct {
	*io.SectionReader
	// Closer is nil if there is nothing to close.
	Closer io.Closer
}

// InMemory returns a file with that content.
func InMemory(content []byte) *File {
	return &File{SectionReader: io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content)))}
}

// Close closes the file.
func (f *File) Close() error {
	if f.Closer == nil {
		return nil
	}
	return f.Closer.Close()
}
