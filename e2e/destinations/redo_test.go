package destinations

import (
	"os"
	"testing"
)

// Two files are published and the third is promised when the folder goes.
func TestRedoAfterAFolderOnAServerIsRemoved(t *testing.T) {
	to := onSFTP(t)
	s := newSite(t)
	s.addRows(10)
	s.workflow(1, "forward: {"+to.yaml()+`, name: "rows-{seq}", max_file_rows: 3}`)
	to.server.Write("out/rows-000003.csv", "in the way")
	s.weir(1, "run", "is there already")
	must(t, os.RemoveAll(to.server.(local).dir+"/out"))
	s.weir(1, "run", "cannot tell whether", "weir redo")
	s.weir(0, "redo")
	must(t, eachOnce(to.take(), s.rows))
}
