package remote

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/rig"
)

// What a prescan finds, such as a schema or a file's namespaces, must reach the worker that reads the records.
func TestWorkersReadXMLAvroAndWorkbooks(t *testing.T) {
	t.Parallel()
	h := onKafka(t)
	h.Write("workflow.yaml", `
name: w
partition: {max_scale_factor: 2}
collect:
  from: in
  records: calls.call
  namespaces: {tax: "urn:tax"}
  decimal_mark: ","
  fields:
    seconds: int
    charge: {type: decimal, optional: true}
    tax: {type: int, from: "tax:seconds", optional: true}
    sender: {from: /calls.@sender, optional: true}
steps:
  - aggregate: {by: [sender], values: {calls: count(), seconds: sum(seconds), charge: sum(charge), tax: sum(tax)}}
forward: {to: out}
`)
	for _, name := range []string{"zstandard.avro", "openpyxl.xlsx"} {
		content, err := os.ReadFile(filepath.Join(rig.Root(), "internal/cli/testdata/formats/written", name))
		h.Must(err)
		h.Write("in/"+name, string(content))
	}
	const calls = 30_000 // for several blocks
	h.Write("in/large.xml", `<calls sender="s" xmlns:t="urn:tax">`+
		strings.Repeat("<call><seconds>2</seconds><t:seconds>3</t:seconds><charge>0,5</charge></call>\n", calls)+"</calls>")
	workers := h.startWorkers("workflow.yaml")
	h.Ends(h.Start("collector", "workflow.yaml", "--wait"), 0)
	h.WantRows("out", ",60,18910,135.7110,", fmt.Sprintf("s,%d,%d,%d.0,%d", calls, 2*calls, calls/2, 3*calls))
	testkit.MustContain(t, workers[0].Stderr.String()+workers[1].Stderr.String(), "prescanning files", "reading a split")
}
