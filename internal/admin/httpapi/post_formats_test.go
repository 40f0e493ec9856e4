package httpapi_test

import (
	"fmt"
	"net/http"
	"os"
	"testing"

	"example.com/weir/workflow"
)

func TestAPostsContentTypeGivesItsFormat(t *testing.T) {
	t.Parallel()
	s := newFolder(t)
	s.Deliver("w.yaml", "{name: w, partition: {max_scale_factor: 1}, collect: {from: in/*, records: calls.call, fields: {seconds: int}},"+
		" steps: [{aggregate: {values: {seconds: sum(seconds)}}}], forward: {to: out}}")
	s = s.serve(workflow.Options{}).as(admin)
	batch := 0
	for kind, name := range map[string]string{
		"application/xml": "latin1.xml", "application/avro": "snappy.avro",
		"application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": "openpyxl.xlsx",
	} {
		content, err := os.ReadFile("../../cli/testdata/formats/written/" + name)
		s.Must(err)
		s.header = http.Header{"Content-Type": {kind}}
		s.call("POST /workflows/w/records "+string(content), "201")
		batch++
		s.awaitBatch(fmt.Sprint(batch))
	}
	s.WantRows("out", "9455", "9455", "9455") // the squares up to 30
}
