package decompress

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/zip"
	"github.com/klauspost/compress/zstd"

	"example.com/weir/internal/formats/parse"
	"example.com/weir/profiles"
)

const (
	zipEncrypted = 1  // a flag
	zipBzip2     = 12 // a method
)

var readZipZstd = zstd.ZipDecompressor(zstdOptions...)

// IsZip reports whether a name is that of a zip.
func IsZip(name string) bool { return strings.EqualFold(path.Ext(name), ".zip") }

// OnlyText reports whether a zip holds just one file of text, and so is no more than that file compressed.
// It returns the name that the file would have as a member. It reads only the list at the zip's end.
func OnlyText(file io.ReaderAt, size int64, f *profiles.Format) (member string, is bool) {
	archive, err := zip.NewReader(file, size)
	if err != nil {
		return "", false
	}
	files := visibleFiles(archive)
	if len(files) != 1 || IsPacked(files[0].Name) {
		return "", false
	}
	kind := cmp.Or(f.Kind, parse.KindOf(files[0].Name))
	return zipName(files[0]), kind != "parquet" // which is not read from start to end
}

// visibleFiles leaves out hidden files, such as those that a Mac adds.
func visibleFiles(archive *zip.Reader) []*zip.File {
	return slices.DeleteFunc(slices.Clone(archive.File), func(f *zip.File) bool {
		return f.FileInfo().IsDir() || strings.HasPrefix(path.Base(f.Name), ".")
	})
}

// zipName takes a backslash for a slash, which some Windows programs write in its place.
func zipName(f *zip.File) string { return memberName(strings.ReplaceAll(f.Name, `\`, "/")) }

// openOnlyFile opens the one file in a zip.
func openOnlyFile(file io.ReaderAt, size int64) (name string, content io.Reader, _ error) {
	archive, err := readZip(file, size)
	if err != nil {
		return "", nil, err
	}
	files := visibleFiles(archive)
	switch {
	case len(files) == 0:
		return "", nil, errors.New("the zip holds no file")
	case len(files) > 1:
		return "", nil, fmt.Errorf("the zip holds more than one file, such as %q and %q; %w",
			files[0].Name, files[1].Name, errNested)
	}
	content, err = openZipped(files[0]) // its Close only hands a buffer back
	return files[0].Name, content, err
}

// readZip reads the list of members, which is at a zip's end.
func readZip(file io.ReaderAt, size int64) (*zip.Reader, error) {
	archive, err := zip.NewReader(file, size)
	if err != nil {
		return nil, err
	}
	if lacksFirstMember(archive, file) {
		return nil, zip.ErrFormat
	}
	archive.RegisterDecompressor(zipBzip2, readBzip2)
	archive.RegisterDecompressor(zstd.ZipMethodWinZip, readZipZstd)
	return archive, nil
}

// lacksFirstMember reports whether a file starts with a member that its list does not have. The list is then
// another zip's: one that was joined to it, or one among the members of a zip that has been cut short.
func lacksFirstMember(archive *zip.Reader, file io.ReaderAt) bool {
	var header [30]byte // which ends in the sizes of the two fields that come before the data
	if _, err := file.ReadAt(header[:], 0); err != nil || string(header[:4]) != "PK\x03\x04" {
		return false
	}
	data := int64(len(header)) + int64(binary.LittleEndian.Uint16(header[26:])) +
		int64(binary.LittleEndian.Uint16(header[28:]))
	return !slices.ContainsFunc(archive.File, func(f *zip.File) bool {
		offset, err := f.DataOffset()
		return err == nil && offset == data
	})
}

func openZipped(f *zip.File) (io.ReadCloser, error) {
	if f.Flags&zipEncrypted != 0 {
		return nil, errors.New("the zip is encrypted; unpack it")
	}
	content, err := f.Open()
	if errors.Is(err, zip.ErrAlgorithm) {
		return nil, fmt.Errorf("the zip uses compression method %d, and Weir reads deflate, bzip2 and zstd; "+
			"unpack it, or pack it again with deflate", f.Method)
	}
	if err != nil {
		return nil, errDamagedMember(err)
	}
	return content, nil
}

func errDamagedMember(cause error) error {
	//nolint:errorlint // an EOF in one member must not pass for a zip that is cut short
	return fmt.Errorf("it is damaged in the zip (%v); have the zip sent again", cause)
}

func (u *unpacker) unpackZip(file io.ReaderAt, size int64) error {
	archive, err := readZip(file, size)
	if err != nil {
		return explain("zip", err)
	}
	// The list has all sizes, and the reader holds each member to its own.
	for _, f := range archive.File {
		if err := u.admit(f.Name, int64(f.UncompressedSize64)); err != nil {
			return err
		}
	}
	for _, f := range archive.File {
		if err := u.addZipped(f); err != nil {
			return err
		}
	}
	return nil
}

func (u *unpacker) addZipped(f *zip.File) error {
	name := zipName(f)
	if f.FileInfo().IsDir() || strings.HasSuffix(f.Name, `\`) {
		u.addFolder(name)
		return nil
	}
	content, err := openZipped(f)
	if err != nil {
		u.add(Member{Name: name, Err: err})
		return nil
	}
	defer func() { _ = content.Close() }() // Read has told of any damage
	if f.Mode()&fs.ModeSymlink != 0 {
		target, _ := io.ReadAll(io.LimitReader(content, maxNameBytes+1)) // a damaged one leads to no member
		u.addSymlink(name, string(target))
		return nil
	}
	m, err := u.store(name, content)
	if m.Err != nil {
		m.Err = errDamagedMember(m.Err)
	}
	u.add(m)
	return err
}
