package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/record"
	"example.com/weir/internal/record/tally"
	"example.com/weir/internal/steps"
)

// withSteps returns a workflow with some steps, in YAML's flow style, and any further lines.
func withSteps(steps string, more ...string) string {
	return `
name: w
collect: {from: in, fields: {n: int, at: timestamp, sent: timestamp, phone: {sensitive: true}}}
forward: {to: out}
steps: [` + steps + "]\n" + strings.Join(more, "\n")
}

const (
	dedupByID    = "{dedup: {fields: [id]}}"
	sumByWho     = "{aggregate: {by: [who], values: {n: sum(n)}}}"
	hourlyByWho  = "{aggregate: {by: [who], time_field: at, window: 1h, values: {n: sum(n)}}}"
	dailyOfHours = "{aggregate: {time_field: window_start, window: 1d, values: {n: sum(n)}}}"
)

func TestStagesKeepTogetherWhatAStepMustSee(t *testing.T) {
	for _, c := range []struct{ steps, idFields, want string }{
		{"", "", "forward by origin"},
		{"", "who", "forward by [who]"},
		{dedupByID, "", "dedup by fingerprint"},
		{sumByWho, "", "aggregate-1 by [who]"},
		{dedupByID + "," + sumByWho, "", "dedup by fingerprint, aggregate-1 by [who]"},
		{"{dedup: {fields: [id, who]}}," + sumByWho, "", "aggregate-1 by [who]"},
		{"{dedup: {fields: all}}," + sumByWho, "", "aggregate-1 by [who]"},
		{"{dedup: {fields: [id, node]}}," + sumByWho, "node", "dedup by [node], aggregate-1 by [who]"},
		{"{aggregate: {by: [who, area], values: {n: sum(n)}}}", "", "aggregate-1 by [area who]"},
		{"{aggregate: {by: [who, area], values: {n: sum(n)}}}", "area", "aggregate-1 by [area]"},
		{sumByWho, "phone", "aggregate-1 by [who], with a note"},
		{hourlyByWho + "," + dailyOfHours, "", "aggregate-1 by [who], aggregate-2 by []"},
	} {
		p := mustLoad(t, withSteps(c.steps, "partition: {id_fields: ["+c.idFields+"]}"))
		var got []string
		for _, s := range p.Stages {
			by := [...]string{
				ByKey: fmt.Sprint(p.Segments[s.Segment].labels(s.Key)), ByFingerprint: "fingerprint", ByOrigin: "origin",
			}
			got = append(got, s.Name+" by "+by[s.Route])
		}
		if len(p.Notes) > 0 {
			got = append(got, "with a note")
		}
		if got := strings.Join(got, ", "); got != c.want {
			t.Errorf("%s with id_fields [%s]: got %s, want %s", c.steps, c.idFields, got, c.want)
		}
	}
}

func TestOnlyWhatWorkersNeedTravels(t *testing.T) {
	p := mustLoad(t, withSteps(`{filter: service == "voice"}, {map: {n: n * 2}},`+sumByWho))
	carry := p.ShapeOf(0, &frame.Begin{}).Slots
	if got := p.Segments[0].labels(carry); !slices.Equal(got, []string{"who", "n"}) || carry[1] < p.Segments[0].Given {
		t.Errorf("slots %v travel, which are %q; want who and the computed n", carry, got)
	}
}

func TestStepsRunInOrderOnTheSlotsOfTheirNames(t *testing.T) {
	p := mustLoad(t, withSteps(`
  {filter: n > 0}, {map: {n: n * 10}}, {validate: [{condition: n < 100, reason: large}]},
  {route: [{when: n == 50, to: fifty}]}, {map: {n: n + 1}}`))
	input := p.Segments[0]
	run := steps.Start(input.Steps, &steps.Env{})
	for _, c := range []struct {
		in, out int64
		fate    tally.Fate
	}{{0, 0, tally.Filtered}, {2, 21, tally.Accepted}, {5, 0, tally.Routed}, {10, 0, tally.Rejected}} {
		row := make([]record.Value, len(input.Columns))
		row[0] = record.Value{Type: record.Int, N: c.in}
		var outcome steps.Outcome
		steps.Run(run, row, &outcome)
		if out := row[input.slotOf("n")].N; outcome.Fate != c.fate || out != c.out {
			t.Errorf("%d gives %d with fate %v, want %d with fate %v", c.in, out, outcome.Fate, c.out, c.fate)
		}
	}
}

func TestAddingDedupMovesNoSession(t *testing.T) {
	stageOf := func(steps string) *Stage { return mustLoad(t, withSteps(steps)).Stateful()[0] }
	without, with := stageOf(hourlyByWho), stageOf(dedupByID+","+hourlyByWho)
	if with.KeySpace(nil) != without.KeySpace(nil) || with.Identity != without.Identity {
		t.Errorf("the key space is %v, and was %v", with.KeySpace(nil), without.KeySpace(nil))
	}
	if stageOf(strings.Replace(hourlyByWho, "who", "phone", 1)).KeySpace(nil) == with.KeySpace(nil) {
		t.Error("sessions by another key have the same key space")
	}
}

func TestTheDigestFollowsWhatABatchDependsOn(t *testing.T) {
	base := withSteps("{filter: n > 0}," + hourlyByWho)
	digest := mustLoad(t, base).Digest()
	for _, c := range []struct {
		old, new string
		same     bool
	}{
		{"n > 0", "n>0", true},
		{"to: out", "to: elsewhere", true},
		{"from: in", "from: elsewhere", true},
		{"n > 0", "n > 1", false},
		{"n: int", "n: decimal", false},
		{"1h", "30m", false},
		{"to: out", "to: out, format: jsonl", false},
	} {
		if same := mustLoad(t, strings.Replace(base, c.old, c.new, 1)).Digest() == digest; same != c.same {
			t.Errorf("with %q for %q, the digest is the same: %t", c.new, c.old, same)
		}
	}
}

func TestRecordsAreDatedByTheSurestTimestamp(t *testing.T) {
	for steps, want := range map[string]string{
		dedupByID:                                                  "at",
		"{dedup: {fields: [id, sent]}}":                            "sent",
		"{dedup: {fields: [id], dated_by: sent}}":                  "sent",
		"{dedup: {fields: [id], dated_by: none}}":                  "",
		dedupByID + ", {aggregate: {values: {latest: max(sent)}}}": "sent",
	} {
		if got := mustLoad(t, withSteps(steps)).Dating.Name; got != want {
			t.Errorf("%s: dated by %q, want %q", steps, got, want)
		}
	}
}

func TestSensitivityFollowsValuesThroughSteps(t *testing.T) {
	p := mustLoad(t, withSteps(`{map: {prefix: lower(phone), zone: upper(area)}},
  {aggregate: {by: [prefix, zone], values: {n: sum(n), who: last(who)}}}`))
	for marked, want := range map[string]string{"": "prefix", "area": "prefix zone", "who": "prefix who"} {
		sensitive := p.SensitiveIn(p.Outputs[0], &frame.Begin{Sensitive: strings.Fields(marked)})
		if got := strings.Join(sensitive.Arguments, " "); got != want {
			t.Errorf("with %q marked by a feeder, %q are sensitive, want %q", marked, got, want)
		}
	}
}

func TestWorkflowsThatCouldMiscountAreRefused(t *testing.T) {
	for workflow, want := range map[string]string{
		withSteps(sumByWho + "," + dedupByID):                                                    "dedup must be the first stateful step",
		withSteps("{route: [{to: other}]}," + dedupByID):                                         "dedup must come before any route",
		withSteps(sumByWho + ", {filter: whom == \"a\"}"):                                        `has no field "whom"; the nearest is "who"`,
		withSteps("{filter: n}"):                                                                 "not a condition",
		withSteps("{aggregate: {values: {s: sum(who)}}}"):                                        "sum needs an int, a decimal or a float",
		withSteps("{aggregate: {window: 1h, values: {c: count()}}}"):                             "needs a time_field",
		withSteps("{aggregate: {values: {c: count()}}}", "audit: {totals: [n]}"):                 "needs sum(n)",
		withSteps("{aggregate: {time_field: at, window: 1h, late: emit, values: {l: last(n)}}}"): "would bill a counter twice",
	} {
		if _, err := load(t, workflow); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngives %v, want %q", workflow, err, want)
		}
	}
}

func TestThePartitionCountIsThatOfThePartitionedTopics(t *testing.T) {
	const refused = -1
	for topics, want := range map[string]int{
		"ledger=1":                           0,
		"ledger=1 state=1":                   1,
		"ledger=1 state=4 reports=1 inbox=4": 4,
		"ledger=1 reports=1 inbox=4":         4,
		"ledger=4":                           4,
		"ledger=4 state=4 reports=4 inbox=4": 4,
		"ledger=4 state=4 backlog=1 inbox=4": 4,
		"ledger=1 state=1 inbox=2":           refused,
		"ledger=1 state=4 inbox=4 stage-2=5": refused,
		"ledger=1 state=4 rejects=2":         refused,
		"ledger=4 state=5 inbox=5":           refused,
	} {
		existing := map[string]int{}
		for topic := range strings.FieldsSeq(topics) {
			name, count, _ := strings.Cut(topic, "=")
			existing["weir.w."+name] = int(count[0] - '0')
		}
		got, err := TopicsOf("weir", "w").Partitions(existing, 2)
		if err != nil {
			got = refused
		}
		if got != want {
			t.Errorf("of %q: got %d, %v; want %d", topics, got, err, want)
		}
	}
}

func TestTheGenerationInUseIsTheLatestThatIsReady(t *testing.T) {
	for names, want := range map[string]int{
		"":                             0,
		"ledger":                       1,
		"ledger g2.ledger":             1,
		"ledger g2.ledger g2.ready":    2,
		"g2.ledger g2.ready g3.ledger": 2,
		"g3.ledger g4.ledger":          3,
		"g2.ledger g2.ready g10.ledger g10.ready": 10,
	} {
		existing := map[string]int{}
		for name := range strings.FieldsSeq(names) {
			existing["weir.w."+name] = 1
		}
		current, found := TopicsOf("weir", "w").Current(existing)
		if found != (want > 0) || (found && current.Generation != want) {
			t.Errorf("of %q: generation %d, found %t; want %d", names, current.Generation, found, want)
		}
	}
}
