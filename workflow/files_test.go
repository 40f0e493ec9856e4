package workflow_test

import (
	"os"
	"runtime"
	"testing"
	"time"

	"example.com/weir/workflow"
)

// writer opens a file as a program that logs to it would.
func (h *harness) writer(name string) (write func(string), closeIt func()) {
	if runtime.GOOS != "linux" {
		h.Skip("only Linux tells whether a file has a writer")
	}
	h.Write(name, "")
	file, err := os.OpenFile(h.Path(name), os.O_WRONLY|os.O_APPEND, 0)
	h.Must(err)
	return func(text string) {
		_, err := file.WriteString(text)
		h.Must(err)
	}, func() { h.Must(file.Close()) }
}

func (h *harness) runQuietly() {
	h.Helper()
	if summary := h.run(); summary.Rejected+summary.RejectedFiles > 0 {
		h.Fatalf("the summary is %v", summary)
	}
}

func TestAFileIsRememberedForGood(t *testing.T) {
	h := newHarness(t, "{name: w, collect: {from: in}, forward: {to: out}}")
	h.Write("in/a.csv", "n\n10\n")
	h.run()
	h.RemoveAll("in/a.csv")
	for _, gap := range []time.Duration{0, 31 * day, 3650 * day} {
		h.now = h.now.Add(gap)
		h.run()
	}
	h.Write("in/a.csv", "n\n10\n")
	h.Write("in/b.csv", "n\n10\n")
	h.runQuietly()
	h.WantRows("out", "10")
}

func TestAResendIsSkippedOnceDedupHasForgottenIt(t *testing.T) {
	h := newHarness(t, "{name: w, collect: {from: in}, steps: [dedup: {fields: [id], keep: 30d}], forward: {to: out}}")
	h.Write("in/a.csv", "id\n1\n")
	h.run()
	h.now = h.now.Add(40 * day)
	h.Write("in/a_v2.csv", "id\n1\n2\n")
	h.runQuietly()
	h.WantRows("out", "1", "2")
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
			h := newHarness(t, "{name: w, partition: {max_scale_factor: 1}, collect: {from: in, "+c.collect+" fields: {n: int}}, "+
				"steps: ["+c.steps+"], forward: {to: out, columns: [id, n]}}")
			write, closeIt := h.writer("in/" + c.file)
			write(c.first)
			h.runQuietly()
			h.runQuietly()
			h.WantRows("out", "1,5")
			write(c.rest)
			closeIt()
			h.runQuietly()
			h.WantRows("out", "1,5", "2,1234")
		})
	}
}

func TestARecordWaitsForAHeaderThatIsHalfWritten(t *testing.T) {
	h := newHarness(t, "{name: w, collect: {from: in, fields: {amount: int}}, forward: {to: out}}")
	write, closeIt := h.writer("in/a.csv")
	defer closeIt()
	write("id,amo")
	h.runQuietly()
	write("unt\n1,5\n")
	h.runQuietly()
	h.WantRows("out", "1,5")
}

func TestARADIUSRecordThatGoesOnAfterItWasReadHoldsItsFile(t *testing.T) {
	h := newHarness(t, "{name: w, collect: {from: in, format: radius}, forward: {to: out, columns: [id]}}")
	h.Write("in/detail", "Sun Mar 10\n\tid = 1\n")
	h.run()
	h.Write("in/detail", "Sun Mar 10\n\tid = 1\n\tn = 5\n\n")
	if summary := h.run(); summary.RejectedFiles != 1 || summary.Read != 0 {
		t.Errorf("the summary is %v", summary)
	}
}

func TestARotatedLogIsFollowedUntilItsWriterLetsGo(t *testing.T) {
	h := newHarness(t, "{name: w, collect: {from: in/*.csv}, forward: {to: out}}")
	write, closeIt := h.writer("in/cdr.csv")
	write("id\n1\n")
	h.run()
	h.Must(os.Rename(h.Path("in/cdr.csv"), h.Path("in/cdr.csv.1")))
	h.Write("in/cdr.csv", "id\n3\n")
	h.runQuietly()
	write("2\n")
	closeIt()
	h.runQuietly()
	h.WantRows("out", "1", "2", "3")
}

func TestAnOpenRejectIsKeptUntilItIsSettled(t *testing.T) {
	h := newHarness(t, "{name: w, collect: {from: in, fields: {n: int}}, forward: {to: out}}")
	h.Write("in/a.csv", "n\nten\n")
	h.run()
	h.Write("in/b.csv", "n\n5\n")
	h.run()
	h.now = h.now.Add(1000 * day)
	h.run()
	batches := func() (numbers []uint64) {
		audit, err := h.Audit(t.Context(), h.options(), 0)
		h.Must(err)
		for _, b := range audit.Batches {
			numbers = append(numbers, b.Batch)
		}
		return numbers
	}
	if kept := batches(); len(kept) != 1 || kept[0] != 1 {
		t.Fatalf("the audit has the batches %v, want only that of the reject", kept)
	}
	h.Must(h.Correct(t.Context(), h.options(), map[string][]byte{"b1f1-2": []byte("10")}, ""))
	_, _, err := h.Replay(t.Context(), h.options(), workflow.Filter{Batch: 1}, "")
	h.Must(err)
	h.WantRows("out", "5", "10")
	h.now = h.now.Add(91 * day)
	h.run()
	if kept := batches(); len(kept) != 0 {
		t.Errorf("the audit still has the batches %v", kept)
	}
}
