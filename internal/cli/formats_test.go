package cli_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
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
