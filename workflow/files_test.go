package workflow_test

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"example.com/weir/workflow"
)

func (s *site) remove(name string) {
	s.Helper()
	s.must(os.RemoveAll(filepath.Join(s.dir, name)))
}

// writer opens a file as a program that logs to it would.
func (s *site) writer(name string) (write func(string), closeIt func()) {
	if runtime.GOOS != "linux" {
		s.Skip("only Linux tells whether a file has a writer")
	}
	s.write(name, "")
	file, err := os.OpenFile(filepath.Join(s.dir, name), os.O_WRONLY|os.O_APPEND, 0)
	s.must(err)
	return func(text string) {
		_, err := file.WriteString(text)
		s.must(err)
	}, func() { s.must(file.Close()) }
}

func (s *site) runQuietly() {
	s.Helper()
	if summary := s.run(); summary.Rejected+summary.RejectedFiles > 0 {
		s.Fatalf("the summary is %v", summary)
	}
}

func TestAFileIsRememberedForGood(t *testing.T) {
	s := newSite(t, "{name: w, collect: {from: in}, forward: {to: out}}")
	s.write("in/a.csv", "n\n10\n")
	s.run()
	s.remove("in/a.csv")
	for _, gap := range []time.Duration{0, 31 * day, 3650 * day} {
		s.now = s.now.Add(gap)
		s.run()
	}
	s.write("in/a.csv", "n\n10\n")
	s.write("in/b.csv", "n\n10\n")
	s.runQuietly()
	s.wantRows("10")
}

func TestAResendIsSkippedOnceDedupHasForgottenIt(t *testing.T) {
	s := newSite(t, "{name: w, collect: {from: in}, steps: [dedup: {fields: [id], keep: 30d}], forward: {to: out}}")
	s.write("in/a.csv", "id\n1\n")
	s.run()
	s.now = s.now.Add(40 * day)
	s.write("in/a_v2.csv", "id\n1\n2\n")
	s.runQuietly()
	s.wantRows("1", "2")
}

func TestARecordIsNotReadWhileItsWriterIsInTheMiddleOfIt(t *testing.T) {
	for name, c := range map[string]struct{ collect, steps, file, first, rest string }{
		"csv":     {"", "", "a.csv", "id,n\n1,5\n2,12", "34\n"},
		"dedup":   {"", "dedup: {fields: [id]}", "a.csv", "id,n\n1,5\n2,12", "34\n"},
		"deleted": {"after: delete,", "", "a.csv", "id,n\n1,5\n", "2,1234\n"},
		"quoted":  {"", "", "a.csv", "id,n,note\n1,5,x\n2,1234,\"a\n", "b\"\n"},
		"no end":  {"", "", "a.csv", "id,n\n1,5\n2,1234", ""},
		"jsonl":   {"", "", "a.jsonl", "{\"id\":1,\"n\":5}\n{\"id\":2,\"n\":12", "34}\n"},
		"fixed":   {"format: fixed, short_rows: pad, positions: {id: 1, n: 2-5},", "", "a", "15\n212", "34\n"},
		"radius": {
			"format: radius,", "", "detail", "Sun Mar 10\n\tid = 1\n\tn = 5\n\nSun Mar 10\n\tid = 2\n",
			"\tn = 1234\n\n",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, "{name: w, partition: {max_scale_factor: 1}, collect: {from: in, "+c.collect+" fields: {n: int}}, "+
				"steps: ["+c.steps+"], forward: {to: out, columns: [id, n]}}")
			write, closeIt := s.writer("in/" + c.file)
			write(c.first)
			s.runQuietly()
			s.runQuietly()
			s.wantRows("1,5")
			write(c.rest)
			closeIt()
			s.runQuietly()
			s.wantRows("1,5", "2,1234")
		})
	}
}

func TestARecordWaitsForAHeaderThatIsHalfWritten(t *testing.T) {
	s := newSite(t, "{name: w, collect: {from: in, fields: {amount: int}}, forward: {to: out}}")
	write, closeIt := s.writer("in/a.csv")
	defer closeIt()
	write("id,amo")
	s.runQuietly()
	write("unt\n1,5\n")
	s.runQuietly()
	s.wantRows("1,5")
}

func TestARADIUSRecordThatGoesOnAfterItWasReadHoldsItsFile(t *testing.T) {
	s := newSite(t, "{name: w, collect: {from: in, format: radius}, forward: {to: out, columns: [id]}}")
	s.write("in/detail", "Sun Mar 10\n\tid = 1\n")
	s.run()
	s.write("in/detail", "Sun Mar 10\n\tid = 1\n\tn = 5\n\n")
	if summary := s.run(); summary.RejectedFiles != 1 || summary.Read != 0 {
		t.Errorf("the summary is %v", summary)
	}
}

func TestARotatedLogIsFollowedUntilItsWriterLetsGo(t *testing.T) {
	s := newSite(t, "{name: w, collect: {from: in/*.csv}, forward: {to: out}}")
	write, closeIt := s.writer("in/cdr.csv")
	write("id\n1\n")
	s.run()
	s.must(os.Rename(filepath.Join(s.dir, "in/cdr.csv"), filepath.Join(s.dir, "in/cdr.csv.1")))
	s.write("in/cdr.csv", "id\n3\n")
	s.runQuietly()
	write("2\n")
	closeIt()
	s.runQuietly()
	s.wantRows("1", "2", "3")
}

func TestAnOpenRejectIsKeptUntilItIsSettled(t *testing.T) {
	s := newSite(t, "{name: w, collect: {from: in, fields: {n: int}}, forward: {to: out}}")
	s.write("in/a.csv", "n\nten\n")
	s.run()
	s.write("in/b.csv", "n\n5\n")
	s.run()
	s.now = s.now.Add(1000 * day)
	s.run()
	batches := func() (numbers []uint64) {
		audit, err := s.Audit(t.Context(), s.options(), 0)
		s.must(err)
		for _, b := range audit.Batches {
			numbers = append(numbers, b.Batch)
		}
		return numbers
	}
	if kept := batches(); len(kept) != 1 || kept[0] != 1 {
		t.Fatalf("the audit has the batches %v, want only that of the reject", kept)
	}
	s.must(s.Correct(t.Context(), s.options(), map[string][]byte{"b1f1-2": []byte("10")}, ""))
	_, _, err := s.Replay(t.Context(), s.options(), workflow.Filter{Batch: 1}, "")
	s.must(err)
	s.wantRows("5", "10")
	s.now = s.now.Add(91 * day)
	s.run()
	if kept := batches(); len(kept) != 0 {
		t.Errorf("the audit still has the batches %v", kept)
	}
}
