package sink_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	connect "example.com/weir/internal/connect/sink"
	"example.com/weir/internal/formats/encode"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/jobs/sink"
	"example.com/weir/internal/record"
	"example.com/weir/internal/record/tally"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/internal/testkit"
	"example.com/weir/profiles"
)

// feed holds jobs back until Flush, as a queue's Feed may.
type feed struct{ held, flushed []string }

func (f *feed) Add(_ context.Context, _ *txlog.Txn, j machine.Job) error {
	f.held = append(f.held, fmt.Sprintf("%s %s %s %s: %s", j.Key, j.RunAt.UTC().Format(time.TimeOnly), j.Args, j.By, j.Label))
	return nil
}

func (f *feed) Flush(*txlog.Txn) { f.flushed, f.held = append(f.flushed, f.held...), nil }

func TestEachRowBecomesAJobWithItsKeyAndItsTime(t *testing.T) {
	noon := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	to := profiles.Forward{
		To: "queue:mail", Kind: "jsonl", Key: &profiles.Ref{},
		Jobs: &profiles.Jobs{RunAt: &profiles.Ref{}, Delay: time.Minute},
	}
	encoder := encode.New(to, []encode.Column{{Name: "to", Slot: 1, Type: record.String}})
	var jobs feed
	open := sink.Opener(func(context.Context, *profiles.Jobs) (sink.Feed, error) { return &jobs, nil })
	s, err := open(t.Context(), &connect.Batch{Workflow: "bills", Number: 7, Clock: noon},
		connect.Output{Forward: to, Slots: []int{1, 0}, Encoder: encoder}, &tally.Output{})
	testkit.Must(t, err)

	name := func(text string) record.Value { return record.Value{Type: record.String, Text: []byte(text)} }
	testkit.Must(t, s.Write([]record.Value{record.TimeValue(noon.Add(time.Hour)), name("ana")}))
	testkit.Must(t, s.Write([]record.Value{{}, name("bo")})) // with no time, the delay counts from the batch's clock
	testkit.Must(t, s.Sync())
	testkit.Equal(t, "the jobs", fmt.Sprint(jobs.flushed),
		`[ana 13:01:00 {"to":"ana"} workflow:bills: bills batch 7 bo 12:01:00 {"to":"bo"} workflow:bills: bills batch 7]`)
	outputs, err := s.Publish(t.Context())
	testkit.Must(t, err)
	testkit.Equal(t, "the outputs", fmt.Sprint(outputs), fmt.Sprint([]tally.Output{{Name: "queue:mail", Rows: 2, Bytes: 23}}))
}
