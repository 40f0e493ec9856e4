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

func (s *site) replay(f workflow.Filter) workflow.Summary {
	s.Helper()
	_, summary, err := s.Replay(s.Context(), s.options(), f, "")
	s.must(err)
	return summary
}

func TestALateRecordIsReplayedAsAFurtherRowAndCopiedOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t, `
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
	s.write("in/a.csv", "id,ts,n\na,2024-03-01,1\nb,2024-03-02,2\nc,2024-03-01,x\n")
	s.run()
	s.write("in/b.csv", "id,ts,n\nd,2024-03-01,4\nd,2024-03-01,4\n")
	if got := s.run(); got.Rejected != 1 || got.Duplicates != 1 {
		t.Fatalf("got %#v", got)
	}
	s.replay(workflow.Filter{Reason: "late"})

	// This one has become late while it waited for its repair.
	s.must(s.Correct(t.Context(), s.options(), map[string][]byte{"b1f1-4": []byte("c,2024-03-01,8")}, ""))
	s.replay(workflow.Filter{})
	s.wantRejects()
	s.wantRows("a", "b", "c", "d", "2024-03-01T00:00:00Z,1", "2024-03-01T00:00:00Z,4", "2024-03-01T00:00:00Z,8")
}

func TestEachListingIsKeptForItsDefaultTime(t *testing.T) {
	t.Parallel()
	s := newSite(t, `
name: w
partition: {max_scale_factor: 1}
collect: {from: in, fields: {n: int}}
steps:
  - dedup: {fields: n}
forward: {to: out}
`)
	s.write("in/a.csv", "n\n1\n1\nx\n")
	s.run()
	began := s.now
	const settled = 1000 * day
	for _, want := range []struct {
		after               time.Duration
		duplicates, rejects int64
		open                int64
	}{{30 * day, 1, 1, 1}, {31 * day, 0, 1, 1}, {91 * day, 0, 1, 1}, {settled, 0, 1, 0}, {settled + 90*day, 0, 1, 0}, {settled + 91*day, 0, 0, 0}} {
		s.now = began.Add(want.after)
		s.run()
		if want.after == settled {
			s.wantRejects(`in/a.csv:4: n: "x" is not an int; if it means no value, list it in collect.null_values`)
			_, err := s.WriteOff(t.Context(), s.options(), workflow.Filter{}, "")
			s.must(err)
		}
		got := want
		got.duplicates, got.rejects = 0, 0
		s.must(s.Duplicates(t.Context(), s.options(), workflow.Filter{}, func(workflow.Duplicate) error {
			got.duplicates++
			return nil
		}))
		s.must(s.Rejects(t.Context(), s.options(), workflow.Filter{}, func(workflow.Reject) error {
			got.rejects++
			return nil
		}))
		audit, err := s.Audit(t.Context(), s.options(), 0)
		s.must(err)
		if got != want || audit.OpenRejects != want.open || int64(len(audit.Batches)) != want.rejects {
			t.Fatalf("got %+v and the audit %+v, want %+v", got, audit, want)
		}
	}
}

func TestADryRunLeavesNoScratchFiles(t *testing.T) {
	s := newSite(t, "{name: w, collect: {from: in}, forward: {to: out}}")
	scratch := t.TempDir()
	s.write("in/a.csv", "n\n1\n")
	t.Setenv("TMPDIR", scratch)
	var shown strings.Builder
	_, err := s.DryRun(t.Context(), s.options(), "", func(_ string, text io.Reader) error {
		_, err := io.Copy(&shown, text)
		return err
	}, nil)
	s.must(err)
	if left, err := os.ReadDir(scratch); err != nil || len(left) > 0 || shown.String() != "n\n1\n" {
		t.Fatalf("it showed %q and left %v: %v", &shown, left, err)
	}
}
