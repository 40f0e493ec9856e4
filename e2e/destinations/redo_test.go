package destinations

import (
	"testing"

	"example.com/weir/internal/testkit"
)

// Two files are published and the third is promised when the folder goes.
func TestRedoAfterAFolderOnAServerIsRemoved(t *testing.T) {
	to := onSFTP(t)
	h := newHarness(t)
	h.addRows(10)
	h.workflow(1, "forward: {"+to.yaml()+`, name: "rows-{seq}", max_file_rows: 3}`)
	to.server.Write("out/rows-000003.csv", "in the way")
	h.weir(1, "run", "is there already")
	to.server.(*testkit.Folder).RemoveAll("out")
	h.weir(1, "run", "cannot tell whether", "weir redo")
	h.weir(0, "redo")
	testkit.Must(t, eachOnce(to.take(), h.rows))
}
