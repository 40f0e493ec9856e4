package workflow_test

import (
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"example.com/weir/workflow"
)

const day = 24 * time.Hour

func (h *harness) replay(f workflow.Filter) workflow.Summary {
	h.Helper()
	_, summary, err := h.Replay(h.Context(), h.options(), f, "")
	h.Must(err)
	return summary
}

func TestALateRecordIsReplayedAsAFurtherRowAndCopiedOnce(t *testing.T) {
	t.Parallel()
	h := newHarness(t, `
name: w
partition: {max_scale_factor: 3}
collect: {from: in, fields: {ts: timestamp, n: int}}
steps:
  - dedup: {fields: id}
  - route: {copy: true, to: out, columns: [id]}
  - aggregate: {time_field: ts, window: 1d, values: {n: sum(n)}}
forward: {to: out, columns: [window_start, n]}
audit: {totals: n}
`)
	h.Write("in/a.csv", "id,ts,n\na,2024-03-01,1\nb,2024-03-02,2\nc,2024-03-01,x\n")
	h.run()
	h.Write("in/b.csv", "id,ts,n\nd,2024-03-01,4\nd,2024-03-01,4\n")
	if got := h.run(); got.Rejected != 1 || got.Duplicates != 1 {
		t.Fatalf("got %#v", got)
	}
	h.replay(workflow.Filter{Reason: "late"})

	// This one has become late while it waited for its repair.
	h.Must(h.Correct(t.Context(), h.options(), map[string][]byte{"b1f1-4": []byte("c,2024-03-01,8")}, ""))
	h.replay(workflow.Filter{})
	h.wantRejects()
	h.WantRows("out", "a", "b", "c", "d", "2024-03-01T00:00:00Z,1", "2024-03-01T00:00:00Z,4", "2024-03-01T00:00:00Z,8")
}

func TestEachListingIsKeptForItsDefaultTime(t *testing.T) {
	t.Parallel()
	h := newHarness(t, `
name: w
partition: {max_scale_factor: 1}
collect: {from: in, fields: {n: int}}
steps:
  - dedup: {fields: n}
forward: {to: out}
`)
	h.Write("in/a.csv", "n\n1\n1\nx\n")
	h.run()
	began := h.now
	const settled = 1000 * day
	for _, want := range []struct {
		after               time.Duration
		duplicates, rejects int64
		open                int64
	}{{30 * day, 1, 1, 1}, {31 * day, 0, 1, 1}, {91 * day, 0, 1, 1}, {settled, 0, 1, 0}, {settled + 90*day, 0, 1, 0}, {settled + 91*day, 0, 0, 0}} {
		h.now = began.Add(want.after)
		h.run()
		if want.after == settled {
			h.wantRejects(`in/a.csv:4: n: "x" is not an int; if it means no value, list it in collect.null_values`)
			_, err := h.WriteOff(t.Context(), h.options(), workflow.Filter{}, "")
			h.Must(err)
		}
		got := want
		got.duplicates, got.rejects = 0, 0
		h.Must(h.Duplicates(t.Context(), h.options(), workflow.Filter{}, func(workflow.Duplicate) error {
			got.duplicates++
			return nil
		}))
		h.Must(h.Rejects(t.Context(), h.options(), workflow.Filter{}, func(workflow.Reject) error {
			got.rejects++
			return nil
		}))
		audit, err := h.Audit(t.Context(), h.options(), 0)
		h.Must(err)
		if got != want || audit.OpenRejects != want.open || int64(len(audit.Batches)) != want.rejects {
			t.Fatalf("got %+v and the audit %+v, want %+v", got, audit, want)
		}
	}
}

func TestADryRunLeavesNoScratchFiles(t *testing.T) {
	h := newHarness(t, "{name: w, collect: {from: in}, forward: {to: out}}")
	scratch := t.TempDir()
	h.Write("in/a.csv", "n\n1\n")
	t.Setenv("TMPDIR", scratch)
	var shown strings.Builder
	_, err := h.DryRun(t.Context(), h.options(), "", func(_ string, text io.Reader) error {
		_, err := io.Copy(&shown, text)
		return err
	}, nil)
	h.Must(err)
	if left, err := os.ReadDir(scratch); err != nil || len(left) > 0 || shown.String() != "n\n1\n" {
		t.Fatalf("it showed %q and left %v: %v", &shown, left, err)
	}
}
