package cli_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"example.com/weir/internal/testkit"
)

// TestFormats runs the scripts about XML, Avro, xlsx and 3GPP files. Each has the folder
// written, with files that other programs have made: see make.py beside the scripts.
func TestFormats(t *testing.T) {
	params := scripts("testdata/formats")
	setUp := params.Setup
	params.Setup = func(env *testscript.Env) error {
		if err := setUp(env); err != nil {
			return err
		}
		return os.CopyFS(filepath.Join(env.WorkDir, "written"), os.DirFS("testdata/formats/written"))
	}
	testscript.Run(t, params)
}

// TestPublicXML reads a TAP3 file that another project has written as XML.
func TestPublicXML(t *testing.T) {
	params, folder := scripts("testdata/formats/public"), testkit.PublicData(t, "tap3-libxfsx")
	setUp := params.Setup
	params.Setup = func(env *testscript.Env) error {
		env.Setenv("PUBLIC", folder)
		return setUp(env)
	}
	testscript.Run(t, params)
}
