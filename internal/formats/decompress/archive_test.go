package decompress

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"example.com/weir/internal/testkit"
	"example.com/weir/profiles"
)

// unpacked describes what an archive holds, a member to a line.
func unpacked(name, file string) (string, error) {
	var all, lines bytes.Buffer
	members, err := Unpack(name, strings.NewReader(file), int64(len(file)), &profiles.Format{}, &all)
	for _, m := range members {
		if m.Err != nil {
			fmt.Fprintf(&lines, "%s! %v\n", m.Name, m.Err)
		} else {
			fmt.Fprintf(&lines, "%s=%s\n", m.Name, all.Bytes()[m.Offset:][:m.Size])
		}
	}
	return lines.String(), err
}

func mustRefuse(t *testing.T, name, file, want string) {
	t.Helper()
	if got, err := unpacked(name, file); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%s of %d bytes gives %q and %v, want %q", name, len(file), got, err, want)
	}
}

func TestAnArchiveThatIsCutAnywhereIsRefused(t *testing.T) {
	inner := testkit.Pack("inner.zip", "x.csv", "1") // whose list must not pass for that of the outer zip
	members := []string{"a.csv", strings.Repeat("a", 512), "inner.zip", inner, "z.csv", "z"}
	for _, name := range []string{"a.zip", "a.tar", "a.tgz"} {
		file := testkit.Pack(name, members...)
		got, err := unpacked(name, file)
		testkit.Must(t, err)
		testkit.Equal(t, name, got, "a.csv="+members[1]+"\ninner.zip="+inner+"\nz.csv=z\n")
		for size := 0; size < len(file); size += 1 + 31*(len(file)/2048) {
			mustRefuse(t, name, file[:size], "truncated")
		}
	}
	whole := testkit.Pack("a.tar", members...)
	mustRefuse(t, "a.tar.zst", string(zstdOf(t, whole[:1024])), "truncated")
	mustRefuse(t, "a.tar", whole+whole, "more data follows")
	mustRefuse(t, "a.tar", strings.Repeat("id,n\n", 500), "is no tar")
}

func TestDamageNeverGivesOtherBytes(t *testing.T) {
	for _, name := range []string{"a.zip", "a.tgz"} {
		file := testkit.Pack(name, "a", "first", "b", "second")
		for i := range len(file) {
			damaged := []byte(file)
			damaged[i] ^= 4
			got, err := unpacked(name, string(damaged))
			intact := strings.Count(got, "=first\n") + strings.Count(got, "=second\n")
			if err == nil && intact+strings.Count(got, "! ") != 2 {
				t.Errorf("%s damaged at byte %d gives %q", name, i, got)
			}
		}
	}
}

func TestNamesStayApartAndWithinTheArchive(t *testing.T) {
	got, err := unpacked("a.zip", testkit.Pack("a.zip",
		"../../up", "1", "/root", "2", `win\dows`, "3", "M\xfcller", "4", "M\xf6ller", "5", "Müller", "6", "a\n\x00b", "7",
		"./same", "8", "same", "8", "twice", "9", "twice", "0", "twice", "0", "folder/", ""))
	testkit.Must(t, err)
	testkit.Equal(t, "members", got, "M%F6ller=5\nM%FCller=4\nMüller=6\na%0A%00b=7\nroot=2\nsame=8\n"+
		"twice! "+errTwice.Error()+"\nup=1\nwin/dows=3\n")
}

func TestLinksLeadOnlyToMembers(t *testing.T) {
	var file bytes.Buffer
	w := tar.NewWriter(&file)
	testkit.Must(t, w.WriteHeader(&tar.Header{Name: "d/a", Size: 1}))
	_, err := io.WriteString(w, "1")
	for _, h := range []tar.Header{
		{Name: "d/a", Typeflag: tar.TypeLink, Linkname: "d/a"},
		{Name: "hard", Typeflag: tar.TypeLink, Linkname: "./d/a"},
		{Name: "e/soft", Typeflag: tar.TypeSymlink, Linkname: "../hard"},
		{Name: "folder", Typeflag: tar.TypeSymlink, Linkname: "d"},
		{Name: "loop", Typeflag: tar.TypeSymlink, Linkname: "loop"},
		{Name: "out", Typeflag: tar.TypeSymlink, Linkname: "/d/a"},
		{Name: "pipe", Typeflag: tar.TypeFifo},
	} {
		err = errors.Join(err, w.WriteHeader(&h))
	}
	testkit.Must(t, errors.Join(err, w.Close()))
	got, err := unpacked("a.tar", file.String())
	testkit.Must(t, err)
	const nowhere = "! it is a link to a file that the archive does not hold; pack that file itself\n"
	testkit.Equal(t, "members", got, "d/a=1\ne/soft=1\nhard=1\nloop"+nowhere+"out"+nowhere)
}

// rawZip has members with no bytes, whatever their headers say.
func rawZip(t *testing.T, count int, header zip.FileHeader) string {
	var file bytes.Buffer
	w := zip.NewWriter(&file)
	for i := range count {
		own := header
		own.Name = fmt.Sprint(header.Name, i)
		_, err := w.CreateRaw(&own)
		testkit.Must(t, err)
	}
	testkit.Must(t, w.Close())
	return file.String()
}

func TestLimitsAreCheckedBeforeUnpacking(t *testing.T) {
	mustRefuse(t, "a.zip", rawZip(t, maxMembers+1, zip.FileHeader{}), "over 100000 members")
	mustRefuse(t, "a.zip", rawZip(t, 65, zip.FileHeader{UncompressedSize64: 1 << 20}), "collect.max_expansion")
	mustRefuse(t, "a.zip", rawZip(t, 1, zip.FileHeader{Name: strings.Repeat("a", 1024)}), "over 1024 bytes")
	var file bytes.Buffer
	testkit.Must(t, tar.NewWriter(&file).WriteHeader(&tar.Header{Name: "a", Size: 1 << 32}))
	mustRefuse(t, "a.tar", file.String(), "collect.max_expansion")
}

func TestAMemberThatCannotBeUnpackedSaysWhy(t *testing.T) {
	for want, header := range map[string]zip.FileHeader{"is encrypted": {Flags: zipEncrypted}, "method 9": {Method: 9}} {
		got, err := unpacked("a.zip", rawZip(t, 1, header))
		testkit.Must(t, err)
		testkit.MustContain(t, got, "0! ", want)
	}
}

// The stream is what the program bzip2 makes of one line.
func TestBzip2OfSeveralStreams(t *testing.T) {
	stream, err := hex.DecodeString(
		"425a683931415926535920bf926c000001d90000100004200020002000219a68334d32bc5dc914e1424082fe49b0")
	testkit.Must(t, err)
	file := bytes.Repeat(stream, 2)
	kind, text, err := read("a.csv.BZ2", file, profiles.Format{})
	testkit.Must(t, err)
	testkit.Equal(t, "the text", kind+" "+text, "csv a,1\na,1\n")
	for size := range len(file) {
		if _, text, err := read("a.csv.bz2", file[:size], profiles.Format{}); err == nil && size != len(stream) {
			t.Errorf("cut to %d bytes it gives %q", size, text)
		}
	}
}
