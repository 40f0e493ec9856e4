package httpapi_test

import (
	"fmt"
	"strings"
	"testing"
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
