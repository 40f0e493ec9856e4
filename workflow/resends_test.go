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
	resend := func(s *site, want fates) { s.send("fix.csv", resendHeader+corrected+"\n", want) }
	replay := func(s *site, want fates) {
		s.must(s.Correct(s.Context(), s.options(), map[string][]byte{"b2f1-2": []byte(corrected)}, ""))
		s.wantFates(s.replay(workflow.Filter{IDs: []string{"b2f1-2"}}), want)
	}
	for order, settle := range map[string]func(s *site, bad string){
		"resend first": func(s *site, _ string) {
			resend(s, fates{accepted: 1})
			replay(s, fates{duplicates: 1})
		},
		"replay first": func(s *site, _ string) {
			replay(s, fates{accepted: 1})
			resend(s, fates{duplicates: 1})
		},
		"uncorrected, written off, and resent": func(s *site, bad string) {
			s.send("same.csv", resendHeader+"\n"+bad+"\n", fates{rejected: 1})
			_, err := s.WriteOff(s.Context(), s.options(), workflow.Filter{}, "")
			s.must(err)
			resend(s, fates{accepted: 1})
		},
	} {
		for name, c := range rejectedAfterDedup {
			t.Run(fmt.Sprint(name, ", ", order), func(t *testing.T) {
				t.Parallel()
				s := newSite(t, dedupFlow("ts: timestamp, n: int", "{dedup: {fields: id}}, "+c.steps, "plan, n"))
				s.write("plans.csv", "plan\na\n")
				s.send("1.csv", resendHeader+"1,a,2024-03-09,Start,100\n", fates{accepted: 1})
				s.send("2.csv", resendHeader+c.bad+"\n", fates{rejected: 1})
				settle(s, c.bad)
				_, err := s.Workflow.Run(t.Context(), s.options(), workflow.Batches{Flush: true})
				s.must(err)
				s.wantRows("a,105")
			})
		}
	}
}

func TestACorrectionInTheBatchOfItsRejectIsBilledOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t, dedupFlow("n: int", "{dedup: {fields: id}}, {validate: [{condition: n > 0, reason: negative}]}", ""))
	s.send("1.csv", "id,n\n9,-5\n9,5\n9,5\n8,4\n8,-4\n", fates{accepted: 2, rejected: 1, duplicates: 2, conflicts: 1})
	s.wantFates(s.replay(workflow.Filter{}), fates{duplicates: 1})
	s.wantRows("9,5", "8,4")
}

func TestALateRecordThatARouteHasCopiedKeepsItsKey(t *testing.T) {
	t.Parallel()
	s := newSite(t, dedupFlow("ts: timestamp, n: int", "{dedup: {fields: id}}, {route: {copy: true, to: out, columns: id}}, "+daily, "plan, n"))
	s.send("1.csv", resendHeader+"1,a,2024-03-09,Start,100\n", fates{accepted: 1})
	s.send("2.csv", resendHeader+"9,a,2024-03-01,Start,5\n", fates{rejected: 1})
	s.send("3.csv", resendHeader+corrected+"\n", fates{duplicates: 1, conflicts: 1})
	s.wantFates(s.replay(workflow.Filter{}), fates{accepted: 1})
	s.wantRows("1", "9", "a,5")
}
