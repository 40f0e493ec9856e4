package workflow_test

import (
	"strings"
	"testing"

	"example.com/weir/workflow"
)

// The harness's clock starts on 10 March 2024.

func TestARecordThatComesAgainAfterItsKeyIsForgottenIsTooOld(t *testing.T) {
	t.Parallel()
	h := newHarness(t, dedupFlow("ts: timestamp", "{dedup: {fields: id}}", "id"))
	h.send("1.csv", "id,ts\nold,2020-01-01\na,2024-03-09T10:00:00Z\nb,2024-03-09T10:30:00Z\nstray,2024-12-01\n"+
		"undated,\n", fates{accepted: 5})
	h.now = h.now.Add(29 * day)
	h.send("2.csv", "id,ts\na,2024-03-09T10:00:00Z\nc,2024-03-09T10:10:00Z\n", fates{accepted: 1, duplicates: 1})

	h.now = h.now.Add(4 * day)
	h.send("3.csv", "id,ts\nold,2020-01-01\na,2024-03-09T10:00:00Z\nnew,2024-03-09T10:20:00Z\n", fates{rejected: 3})
	// Keys that are still known are duplicates, and no forgotten record had the other dates.
	h.send("4.csv", "id,ts\nc,2024-03-09T10:10:00Z\nundated,\nd,2022-01-01\ne,2024-04-12\n",
		fates{accepted: 2, duplicates: 2})

	// Only one who asks for it by name has it counted.
	h.wantFates(h.replay(workflow.Filter{}), fates{rejected: 3})
	h.wantFates(h.replay(workflow.Filter{IDs: []string{"b5f1-4"}}), fates{accepted: 1})
	h.send("5.csv", "id,ts\nnew,2024-03-09T10:20:00Z\n", fates{duplicates: 1})
	h.WantRows("out", "old", "a", "b", "stray", "undated", "c", "d", "e", "new")

	// A longer keep brings no key back.
	h.Must(h.load(dedupFlow("ts: timestamp", "{dedup: {fields: id, keep: 365d}}", "id")))
	h.send("6.csv", "id,ts\nb,2024-03-09T10:30:00Z\n", fates{rejected: 1})
	var reason string
	h.Must(h.Rejects(t.Context(), h.options(), workflow.Filter{File: "6.csv"}, func(r workflow.Reject) error {
		reason = r.Reason
		return nil
	}))
	if !strings.HasPrefix(reason, "too_old: ts is 2024-03-09T10:30:00Z") || !strings.Contains(reason, "replay it") {
		t.Errorf("the reason is %q", reason)
	}
}

func TestARejectReplayedLongAfterItsCorrectionIsTooOld(t *testing.T) {
	t.Parallel()
	h := newHarness(t, dedupFlow("ts: timestamp", "{dedup: {fields: id}}, {lookup: {file: plans.csv, match: {plan: plan}}}", "id"))
	h.Write("plans.csv", "plan\na\n")
	h.send("1.csv", "id,ts,plan\n9,2024-03-09,z\n9,2024-03-09,a\n", fates{accepted: 1, rejected: 1})
	h.now = h.now.Add(40 * day)
	h.Write("plans.csv", "plan\na\nz\n")
	h.wantFates(h.replay(workflow.Filter{Reason: "lookup"}), fates{rejected: 1})
	h.WantRows("out", "9")
}

func TestWhichTimestampTellsARecordsAge(t *testing.T) {
	t.Parallel()
	const fields = "joined: timestamp, ts: timestamp"
	// After 33 days id 1 comes again, and the same customer has a new record.
	for name, c := range map[string]struct {
		fields, steps, columns string
		want                   fates
	}{
		"the aggregate's": {
			fields, "{dedup: {fields: id}}, {aggregate: {by: joined, time_field: ts, values: {n: count()}}}", "",
			fates{accepted: 1, rejected: 1},
		},
		"the key's":           {fields, "{dedup: {fields: [id, ts]}}", "", fates{accepted: 1, rejected: 1}},
		"the output's":        {fields, "{dedup: {fields: id}}", "id, ts", fates{accepted: 1, rejected: 1}},
		"the first":           {fields, "{dedup: {fields: id}}", "", fates{rejected: 2}},
		"the one named":       {fields, "{dedup: {fields: id, dated_by: ts}}", "", fates{accepted: 1, rejected: 1}},
		"none, as asked":      {fields, "{dedup: {fields: id, dated_by: none}}", "", fates{accepted: 1, duplicates: 1}},
		"none, so keys stay":  {"", "{dedup: {fields: id}}", "", fates{accepted: 1, duplicates: 1}},
		"none, and keep says": {"", "{dedup: {fields: id, keep: 30d}}", "", fates{accepted: 2}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newHarness(t, dedupFlow(c.fields, c.steps, c.columns))
			h.send("1.csv", "id,joined,ts\n1,2019-01-01,2024-03-09\n", fates{accepted: 1})
			h.now = h.now.Add(33 * day)
			h.send("2.csv", "id,joined,ts\n2,2019-01-01,2024-04-11\n1,2019-01-01,2024-03-09\n", c.want)
		})
	}
}

func TestARecordCountedBeforeDedupWasAddedIsTooOld(t *testing.T) {
	t.Parallel()
	for _, dedup := range []string{"{dedup: {fields: id}}", "{dedup: {fields: id, time_field: ts}}"} {
		h := newHarness(t, dedupFlow("ts: timestamp", `{filter: id != "0"}`, "id"))
		h.send("1.csv", "id,ts\n1,2024-03-09\n", fates{accepted: 1})
		h.Must(h.load(dedupFlow("ts: timestamp", dedup, "id")))
		h.send("2.csv", "id,ts\n2,2024-03-08\n1,2024-03-09\n", fates{accepted: 1, rejected: 1})
		h.WantRows("out", "1", "2")
	}
}

func TestRecordsThatWereDatedByAnotherFieldMayHaveHadAnyDate(t *testing.T) {
	t.Parallel()
	h := newHarness(t, dedupFlow("", "{dedup: {fields: id}}", "id"))
	h.send("1.csv", "id,ts\n1,2020-01-01\n", fates{accepted: 1})
	h.Must(h.load(dedupFlow("ts: timestamp", "{dedup: {fields: id}}", "id")))
	h.now = h.now.Add(33 * day)
	h.send("2.csv", "id,ts\n2,2024-03-11\n1,2020-01-01\n", fates{accepted: 1, rejected: 1})
	h.WantRows("out", "1", "2")
}

func TestARecordTooOldForItsTimeFieldCanBeReplayedAsNew(t *testing.T) {
	t.Parallel()
	h := newHarness(t, dedupFlow("ts: timestamp", "{dedup: {fields: id, time_field: ts}}", "id"))
	h.send("1.csv", "id,ts\n1,2024-03-09\n", fates{accepted: 1})
	h.send("2.csv", "id,ts\n2,2020-01-01\n2,2020-01-01\n", fates{rejected: 2})
	h.wantFates(h.replay(workflow.Filter{Reason: "too_old"}), fates{accepted: 1, duplicates: 1})
	h.WantRows("out", "1", "2")
}
