package httpapi_test

import (
	"fmt"
	"strings"
	"testing"

	"example.com/weir/workflow"
)

// alike is a file of 12 records, whose last has some amount and the others 10.
func alike(last int) string {
	var text strings.Builder
	for id := range 11 {
		fmt.Fprintf(&text, `{"id": %d, "n": 10}`+"\n", id)
	}
	return text.String() + fmt.Sprintf(`{"id": 11, "n": %d}`+"\n", last)
}

func servedWithHeld(t *testing.T) (s *server, versionOf func(file string) string) {
	s = servedWith(t, "steps: [aggregate: {values: {n: sum(n)}}]\nforward: {to: out}")
	s.Deliver("in/a.jsonl", alike(10))
	s.awaitBatch("1")
	s.Deliver("in/b.jsonl", alike(99))
	s.Deliver("in/c.jsonl", alike(55))
	return s, func(file string) string {
		return s.await("GET /workflows/w/rejects/files?file="+file, `200 .*"version":"([^"]+)"`)
	}
}

// expectSum has a further batch look at all files again.
func (s *server) expectSum(rows string) {
	s.Helper()
	s.Deliver("in/last.jsonl", `{"id": "last", "n": 1}`+"\n")
	s.await("GET /workflows/w/export", `(?s)200 .*["n]1\\n`)
	var got string
	for _, line := range strings.Split(s.call("GET /workflows/w/export", "(?s)200 (.*)"), "\n") {
		if part, found := strings.CutPrefix(line, `{"csv":"`); found {
			got += strings.TrimSuffix(part, `"}`)
		}
	}
	s.Assert(got == rows, "the rows are %s, want %s", got, rows)
}

func TestOnlyTheHeldVersionThatWasChosenTakesAFilesPlace(t *testing.T) {
	s, versionOf := servedWithHeld(t)
	versionOf("b.jsonl")
	first := versionOf("c.jsonl")
	s.call("POST /workflows/w/difference?file=in/c.jsonl&version="+first, `200 .*"rows":\[\["120","-1"\],\["165","1"\]\]`)
	s.Deliver("in/c.jsonl", alike(777))
	s.call(`POST /workflows/w/replace {"file": "in/c.jsonl", "version": "`+first+`"}`, "409 .*has changed since that version")
	s.Deliver("in/c.jsonl", alike(55))
	s.Until(func() error {
		_, err := s.try(`POST /workflows/w/replace {"file": "in/c.jsonl", "version": "`+first+`"}`, `200 .*"changed":true`)
		return err
	})
	s.call(`POST /workflows/w/replace {"file": "in/c.jsonl", "version": "`+first+`"}`, `200 {"changed":false`)
	s.expectSum(`n\n165\n1\n`)
	s.call("GET /workflows/w/rejects/files", `200 {"rejects":\[{"file":"in/b.jsonl",[^{]*{"earlier":"in/c.jsonl"[^{]*$`)
	s.call("GET /workflows/w/trace?file=a.jsonl", `200 .*"withdrawn":"replaced"`)
}

func TestAFileThatIsLeftOutStaysOutAfterABackOut(t *testing.T) {
	s, versionOf := servedWithHeld(t)
	for _, name := range []string{"b.jsonl", "c.jsonl"} {
		s.call(`POST /workflows/w/rejects/files/leave-out {"file": "in/`+name+`", "version": "`+versionOf(name)+`"}`, "200")
	}
	s.call(`POST /workflows/w/back-out {"files": ["a.jsonl"]}`, "200")
	s.expectSum(`n\n1\n`)
}

func (s *server) replaceBy(file, version string) {
	s.Helper()
	s.call(`POST /workflows/w/replace {"file": "in/`+file+`", "version": "`+version+`"}`, `200 .*"changed":true`)
}

func TestHoldsOutlastARestartAndTheirFilesSettlingAgain(t *testing.T) {
	s, versionOf := servedWithHeld(t)
	s.call(`POST /workflows/w/rejects/files/leave-out {"file": "in/b.jsonl", "version": "`+versionOf("b.jsonl")+`"}`, "200")
	versionOf("c.jsonl")
	s.Deliver("in/a.jsonl", `{"id": "q", "n": 500}`+"\n")
	s.replaceBy("a.jsonl", versionOf("a.jsonl"))
	s.stop()

	s.Remove("in/b.jsonl")
	s.Write("w.yaml", strings.Replace(s.Read("w.yaml"), "settle: 0s, ", "", 1))
	s.Deliver("in/c.jsonl", alike(55))
	s = s.serve(workflow.Options{})
	s.Deliver("in/copy.jsonl", alike(99))
	s.await("GET /workflows/w/rejects/files?file=copy.jsonl", `200 .*"version"`)
	s.Deliver("in/b.jsonl", alike(99))
	s.expectSum(`n\n500\n1\n`)
	s.call("GET /workflows/w/rejects/files?file=b.jsonl", `200 .*"verdict":"left_out"`)
}

func TestBackingOutAReplacementLeavesOneVersion(t *testing.T) {
	s, versionOf := servedWithHeld(t)
	versionOf("c.jsonl")
	s.replaceBy("b.jsonl", versionOf("b.jsonl"))
	s.Deliver("in/copy.jsonl", alike(99))
	s.await("GET /workflows/w", `200 .*"duplicate_files":1.*"unfinished_batches":0`)
	s.call(`POST /workflows/w/back-out {"files": ["b.jsonl"]}`, `200 .*"promoted":\["in/copy.jsonl"\]`)
	s.call("GET /workflows/w/export", `(?s)200 [^0-9]*209[^0-9]*$`)
	s.call(`POST /workflows/w/back-out {"files": ["copy.jsonl"]}`, `200 .*"promoted":\["in/a.jsonl"\]`)
	s.call("GET /workflows/w/export", `(?s)200 [^0-9]*120[^0-9]*$`)
	s.call("GET /workflows/w/rejects/files?file=c.jsonl", `200 .*"earlier":"in/a.jsonl"`)
	s.replaceBy("c.jsonl", versionOf("c.jsonl"))
	s.expectSum(`n\n165\n1\n`)
}

func TestBackingOutAReplacementThatAnotherFileGoesOnFrom(t *testing.T) {
	s, versionOf := servedWithHeld(t)
	s.replaceBy("b.jsonl", versionOf("b.jsonl"))
	s.Deliver("in/longer.jsonl", alike(99)+`{"id": 12, "n": 1000}`+"\n")
	s.await("GET /workflows/w/export", `(?s)200 .*1000`)
	s.call(`POST /workflows/w/back-out {"files": ["b.jsonl"]}`, "200")
	s.expectSum(`n\n1209\n1\n`)
}

func TestABackOutNamesTheHeldFilesThatItLetsIn(t *testing.T) {
	s, versionOf := servedWithHeld(t)
	versionOf("c.jsonl")
	s.call(`POST /workflows/w/rejects/files/leave-out {"file": "in/b.jsonl", "version": "`+versionOf("b.jsonl")+`"}`, "200")
	s.call(`POST /workflows/w/back-out {"files": ["a.jsonl"]}`, `200 .*"unheld":\["in/c.jsonl"\]`)
	s.await("GET /workflows/w/export", `(?s)200 [^0-9]*165[^0-9]*$`)
}
