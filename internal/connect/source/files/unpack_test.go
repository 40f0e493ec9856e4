package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/testkit"
	"example.com/weir/profiles"
)

func TestAnArchiveIsUnpackedOnceInAPassAtMost(t *testing.T) {
	opened := map[string]int{}
	a := newArchives(func(_ context.Context, name string) (*source.File, error) {
		opened[name]++
		return source.InMemory([]byte(testkit.Pack(name, "x", name+"x", "y", name+"y"))), nil
	}, &profiles.Format{}, t.TempDir())
	a.room = func(*os.File) int64 { return 20 } // for one
	var open []*source.File
	want := ""
	for _, name := range strings.Fields("a.tgz b.tgz c.tgz d.tgz a.tgz b.tgz c.tgz d.tgz") {
		for _, member := range []string{"y", "x"} {
			f, err := a.openMember(t.Context(), name, member)
			testkit.Must(t, err)
			open = append(open, f)
			want += name + member
		}
	}
	testkit.Equal(t, "the unpackings", fmt.Sprint(opened), "map[a.tgz:1 b.tgz:2 c.tgz:2 d.tgz:2]")

	a.drop()
	var got strings.Builder
	for _, f := range open {
		_, err := io.Copy(&got, f)
		testkit.Must(t, errors.Join(err, f.Close()))
	}
	testkit.Equal(t, "what was open meanwhile", got.String(), want)
	_, err := open[0].ReadAt(make([]byte, 1), 0)
	testkit.Equal(t, "whether the last user freed the copy", errors.Is(err, os.ErrClosed), true)
}

func TestWhereAGlobGoesIntoArchives(t *testing.T) {
	for from, want := range map[string]string{
		"in/*.ZIP/*.csv":             "*.csv",
		"in/**/*.{tgz,tar.gz}/d/**":  "d/**",
		"in/*.{tar.bz2,zip,other}/x": "x",
		"s3://b/in/*.tar.*/*":        "*",
		"a.zip/b.tar/x.csv":          "x.csv",
		"in/**/*.csv":                "",
		"in/*.*/x.csv":               "",
		"in/zip/x.csv":               "",
		"in/a.zip/":                  "",
		"in/{a.zip/x,y}.csv":         "",
	} {
		_, members := SplitGlob(from)
		testkit.Equal(t, from, members, want)
	}
}

func TestWhichMembersAreCovered(t *testing.T) {
	for from, want := range map[string]bool{
		"in": true, "in/a.zip": true, "in/*.zip/d/*": true, "in/*.zip/*": false, "in in/*.zip/*": false, "in/*.tar": false,
	} {
		testkit.Equal(t, from, Covers(strings.Fields(from), "in/a.zip/d/x.csv"), want)
	}
}
