package remote

import (
	"encoding/binary"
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

// cdrFile is a file of 3GPP TS 32.297, whose records are c79 { c1 N } for each N up to a count.
func cdrFile(sequence, count uint32) string {
	const headerBytes = 52
	file := make([]byte, headerBytes)
	for n := range count {
		file = binary.BigEndian.AppendUint32(append(file, "\x00\x09\xc2\x27\xbf\x4f\x06\x81\x04"...), count-n)
	}
	for offset, n := range map[int]uint32{0: uint32(len(file)), 4: headerBytes, 18: count, 22: sequence} {
		binary.BigEndian.PutUint32(file[offset:], n)
	}
	return string(file)
}

// A worker that starts in the middle of a file has seen none of its header.
func TestWorkersRead3GPPFiles(t *testing.T) {
	t.Parallel()
	h := onKafka(t)
	h.Write("workflow.yaml", `
name: w
partition: {max_scale_factor: 2}
collect:
  from: in
  format: ber
  headers: 3gpp
  tags: {n: {path: c1, as: integer}}
  fields: {n: int, file: {from: File-Sequence}}
steps:
  - aggregate: {by: [file], values: {records: count(), total: sum(n)}}
forward: {to: out}
`)
	const records = 200_000 // for several blocks
	h.Write("in/large.dat", cdrFile(1, records))
	h.Write("in/small.dat", cdrFile(2, 10))
	h.Write("in/small_again.dat", cdrFile(3, 10))
	h.Write("in/cut.dat", cdrFile(4, 100)[:52+13*99])
	workers := h.startWorkers("workflow.yaml")
	collector := h.Start("collector", "workflow.yaml", "--wait")
	h.Ends(collector, 3)
	h.WantRows("out", fmt.Sprintf("1,%d,%d", records, records*(records+1)/2), "2,10,55")
	testkit.MustContain(t, collector.Stderr.String(), "cut short", "the same records as in/small.dat")
	testkit.MustContain(t, workers[0].Stderr.String()+workers[1].Stderr.String(), "prescanning files", "reading a split")
}
