package cli_test

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"example.com/weir/internal/testkit"
)

// TestArchives runs the scripts about zip and tar. $WRITTEN has files that other programs have made,
// and there are two more commands:
//
//	pack ARCHIVE NAME[=FILE]...  makes an archive of files, each perhaps under another name
//	swap FILE OLD NEW            replaces the first of some bytes in a file
func TestArchives(t *testing.T) {
	params := scripts("testdata/archives")
	params.Cmds["pack"] = command(1, pack)
	params.Cmds["swap"] = command(3, swap)
	setUp := params.Setup
	params.Setup = func(env *testscript.Env) error {
		written, err := filepath.Abs("testdata/formats/written")
		env.Setenv("WRITTEN", written)
		return cmp.Or(err, setUp(env))
	}
	testscript.Run(t, params)
}

func pack(ts *testscript.TestScript, args []string) {
	var members []string
	for _, arg := range args[1:] {
		name, file, _ := strings.Cut(arg, "=")
		members = append(members, name, ts.ReadFile(cmp.Or(file, name)))
	}
	ts.Check(os.MkdirAll(filepath.Dir(ts.MkAbs(args[0])), 0o777))
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(testkit.Pack(args[0], members...)), 0o666))
}

func swap(ts *testscript.TestScript, args []string) {
	before, after, found := strings.Cut(ts.ReadFile(args[0]), args[1])
	if !found {
		ts.Fatalf("%s has no %q", args[0], args[1])
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(before+args[2]+after), 0o666))
}
