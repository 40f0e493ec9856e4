package workflow_test

import (
	"fmt"
	"testing"

	"example.com/weir/workflow"
)

// Id 9 is rejected after dedup, each time by another step.
var rejectedAfterDedup = map[string]struct{ steps, bad string }{
	"validate": {"{validate: [{condition: n > 0, reason: negative}]}, " + daily, "9,a,2024-03-09,Start,-5"},
	"lookup":   {"{lookup: {file: plans.csv, match: {plan: plan}}}, " + daily, "9,z,2024-03-09,Start,5"},
	"map":      {"{map: {share: 10 / n}}, " + daily, "9,a,2024-03-09,Start,0"},
	"future":   {daily, "9,a,2042-03-09,Start,5"},
	"late":     {daily, "9,a,2024-03-01,Start,5"},
	"unmatched": {
		`{aggregate: {by: plan, time_field: ts, close: {timeout: 1d}, records: [{when: kind == "Start"}, {when: kind != "Start", opens: false}], values: {n: sum(n)}}}`, "9,z,2024-03-09,Stop,5",
	},
}

const (
	daily        = "{aggregate: {by: plan, time_field: ts, window: 1d, values: {n: sum(n)}}}"
	resendHeader = "id,plan,ts,kind,n\n"
	corrected    = "9,a,2024-03-09,Start,5"
)

func TestACorrectedResendOfARejectIsBilledOnce(t *testing.T) {
	t.Parallel()
	resend := func(h *harness, want fates) { h.send("fix.csv", resendHeader+corrected+"\n", want) }
	replay := func(h *harness, want fates) {
		h.Must(h.Correct(h.Context(), h.options(), map[string][]byte{"b2f1-2": []byte(corrected)}, ""))
		h.wantFates(h.replay(workflow.Filter{IDs: []string{"b2f1-2"}}), want)
	}
	for order, settle := range map[string]func(h *harness, bad string){
		"resend first": func(h *harness, _ string) {
			resend(h, fates{accepted: 1})
			replay(h, fates{duplicates: 1})
		},
		"replay first": func(h *harness, _ string) {
			replay(h, fates{accepted: 1})
			resend(h, fates{duplicates: 1})
		},
		"uncorrected, written off, and resent": func(h *harness, bad string) {
			h.send("same.csv", resendHeader+"\n"+bad+"\n", fates{rejected: 1})
			_, err := h.WriteOff(h.Context(), h.options(), workflow.Filter{}, "")
			h.Must(err)
			resend(h, fates{accepted: 1})
		},
	} {
		for name, c := range rejectedAfterDedup {
			t.Run(fmt.Sprint(name, ", ", order), func(t *testing.T) {
				t.Parallel()
				h := newHarness(t, dedupFlow("ts: timestamp, n: int", "{dedup: {fields: id}}, "+c.steps, "plan, n"))
				h.Write("plans.csv", "plan\na\n")
				h.send("1.csv", resendHeader+"1,a,2024-03-09,Start,100\n", fates{accepted: 1})
				h.send("2.csv", resendHeader+c.bad+"\n", fates{rejected: 1})
				settle(h, c.bad)
				_, err := h.Run(t.Context(), h.options(), workflow.Batches{Flush: true})
				h.Must(err)
				h.WantRows("out", "a,105")
			})
		}
	}
}

func TestACorrectionInTheBatchOfItsRejectIsBilledOnce(t *testing.T) {
	t.Parallel()
	h := newHarness(t, dedupFlow("n: int", "{dedup: {fields: id}}, {validate: [{condition: n > 0, reason: negative}]}", ""))
	h.send("1.csv", "id,n\n9,-5\n9,5\n9,5\n8,4\n8,-4\n", fates{accepted: 2, rejected: 1, duplicates: 2, conflicts: 1})
	h.wantFates(h.replay(workflow.Filter{}), fates{duplicates: 1})
	h.WantRows("out", "9,5", "8,4")
}

func TestALateRecordThatARouteHasCopiedKeepsItsKey(t *testing.T) {
	t.Parallel()
	h := newHarness(t, dedupFlow("ts: timestamp, n: int", "{dedup: {fields: id}}, {route: {copy: true, to: out, columns: id}}, "+daily, "plan, n"))
	h.send("1.csv", resendHeader+"1,a,2024-03-09,Start,100\n", fates{accepted: 1})
	h.send("2.csv", resendHeader+"9,a,2024-03-01,Start,5\n", fates{rejected: 1})
	h.send("3.csv", resendHeader+corrected+"\n", fates{duplicates: 1, conflicts: 1})
	h.wantFates(h.replay(workflow.Filter{}), fates{accepted: 1})
	h.WantRows("out", "1", "9", "a,5")
}
