package decompress

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/unicode"

	"example.com/weir/profiles"
)

func read(name string, file []byte, f profiles.Format) (kind, text string, err error) {
	f.MaxRecordBytes = 1 << 20
	t, err := Open(name, bytes.NewReader(file), int64(len(file)), &f)
	if err != nil {
		return "", "", err
	}
	defer t.Close()
	data, err := io.ReadAll(t)
	return t.Kind, string(data), err
}

func zipped(t *testing.T, text string, names ...string) []byte {
	var file bytes.Buffer
	w := zip.NewWriter(&file)
	for _, name := range names {
		member, err := w.Create(name)
		if err == nil && !strings.HasSuffix(name, "/") {
			_, err = io.WriteString(member, text)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func zstdOf(t *testing.T, text string) []byte {
	w, err := zstd.NewWriter(nil)
	if err != nil {
		t.Fatal(err)
	}
	return w.EncodeAll([]byte(text), nil)
}

func TestPackedFilesAreWholeOrRefused(t *testing.T) {
	const text = "id,n\na,1\nb,2\nc,3\n"
	var gzipped bytes.Buffer
	w := gzip.NewWriter(&gzipped)
	if _, err := io.WriteString(w, text); errors.Join(err, w.Close()) != nil {
		t.Fatal(err)
	}
	for name, file := range map[string][]byte{
		"a.csv.gz":  gzipped.Bytes(),
		"a.CSV.ZST": zstdOf(t, text),
		"a.zip":     zipped(t, text, "d/", "d/a.csv", "__MACOSX/d/._a.csv"),
	} {
		if kind, got, err := read(name, file, profiles.Format{}); kind != "csv" || got != text || err != nil {
			t.Errorf("%s gives %s, %q, %v", name, kind, got, err)
		}
		for i := range file {
			if _, got, err := read(name, file[:i], profiles.Format{}); err == nil || !strings.Contains(err.Error(), "truncated") {
				t.Errorf("%s cut to %d bytes gives %q, %v", name, i, got, err)
			}
			damaged := bytes.Clone(file)
			damaged[i] ^= 4
			if _, got, err := read(name, damaged, profiles.Format{}); err == nil && got != text {
				t.Errorf("%s damaged at byte %d gives %q", name, i, got)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	vast := zstdOf(t, strings.Repeat("\n", freeBytes+1))
	for _, c := range []struct {
		name string
		file []byte
		want string
	}{
		{"a.zip", zipped(t, "x", "a.csv", "b.csv"), `more than one file, such as "a.csv" and "b.csv"`},
		{"a.zip", zipped(t, "x"), "holds no file"},
		{"a.zip", zipped(t, "x", "a.parquet"), "cannot be read inside zip"},
		{"a.csv.zst", []byte("id,n\n1,2\n"), "this is not zstd"},
		{"a.csv.zst", vast, "raise collect.max_expansion"},
		{"a.parquet", []byte("id,n\n1,2\n"), "is not Parquet"},
	} {
		if _, _, err := read(c.name, c.file, profiles.Format{}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s gives %v, want %s", c.name, err, c.want)
		}
	}
	if _, text, err := read("a.csv.zst", vast, profiles.Format{MaxExpansion: 1_000_000}); len(text) != freeBytes+1 || err != nil {
		t.Errorf("with a higher limit there are %d bytes, and %v", len(text), err)
	}
}

func TestInvalidBytesStayInvalid(t *testing.T) {
	for _, c := range []struct {
		encoding   encoding.Encoding
		file, want string
	}{
		{nil, "\xff\xfea\x00\x00\xd8b\x00\xe9\x00", "a\xffbé"},
		{nil, "\xfe\xff\x00a\x00", "a\xff"},
		{unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), "a\x00\x00\xdc", "a\xff"},
		{japanese.ShiftJIS, strings.Repeat("\x93\xfa\xa0,", 5000), strings.Repeat("日\xff,", 5000)},
		{charmap.Windows1252, "Zo\xeb\x81", "Zoë\xff"},
		{charmap.Windows1252, "\uFEFFZoë\uFFFD", "Zoë\uFFFD"},
		{nil, "\uFFFD\xeb", "\uFFFD\xeb"},
	} {
		if _, got, err := read("a.csv", []byte(c.file), profiles.Format{Encoding: c.encoding}); got != c.want || err != nil {
			t.Errorf("%.40q gives %.40q, %v; want %.40q", c.file, got, err, c.want)
		}
	}
}

func TestZeroBytesBeforeTheTextAreDropped(t *testing.T) {
	hole := strings.Repeat("\x00", 200_000)
	for _, kind := range []string{"csv", "jsonl", "fixed", "radius"} {
		if _, got, err := read("a", []byte(hole+"a\x00b\n"), profiles.Format{Kind: kind}); got != "a\x00b\n" || err != nil {
			t.Errorf("%s gives %.20q, %v", kind, got, err)
		}
	}
	if _, _, err := read("a.csv", []byte(hole), profiles.Format{}); err == nil || !strings.Contains(err.Error(), "nothing but zero bytes") {
		t.Errorf("a file of zero bytes gives %v", err)
	}
}
