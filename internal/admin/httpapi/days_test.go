package httpapi_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"example.com/weir/internal/admin/inspect"
	"example.com/weir/internal/testkit"
	"example.com/weir/workflow"
)

func servedWith(t *testing.T, steps string) *server {
	t.Parallel()
	s := newFolder(t)
	s.Write("w.yaml", `
name: w
partition: {max_scale_factor: 3}
collect: {from: in/*.jsonl, settle: 0s, fields: {at: timestamp, n: int}}
audit: {totals: [n]}
`+steps)
	return s.serve(workflow.Options{})
}

func (s *server) expectDays(want map[string]map[string]int) {
	s.Helper()
	got := map[string]map[string]int{}
	for _, total := range testkit.Decode[struct{ Totals []inspect.DailyTotal }](s, s.call("GET /workflows/w/days", "(?s)200 (.*)")).Totals {
		for _, day := range total.Days {
			if n, _ := day.Amount.Int64(); total.Field != "" && n != 0 {
				if got[total.Branch] == nil {
					got[total.Branch] = map[string]int{}
				}
				got[total.Branch][day.Day] = int(n)
			}
		}
	}
	s.Assert(maps.EqualFunc(got, want, maps.Equal), "the days are %v, want %v", got, want)
}

func TestDaysHaveEachRecordThatCountsOnce(t *testing.T) {
	const sum, out = "values: {n: sum(n)}}", "\nforward: {to: out}"
	all := func(int) map[string]int { return map[string]int{"": 1} }
	for name, c := range map[string]struct {
		steps string
		dedup bool
		times func(n int) map[string]int // that a record counts in each branch
	}{
		"straight through": {"steps: [filter: n > 2]" + out, false, func(n int) map[string]int { return map[string]int{"": min(1, n/3)} }},
		"a hot key":        {"steps: [aggregate: {by: [who], " + sum + "]" + out, false, all},
		"two stages":       {"steps: [dedup: {fields: [id]}, aggregate: {by: [who], " + sum + ", aggregate: {" + sum + "]" + out, true, all},
		"a balance":        {"steps: [balance: {by: [who], amount: n}, map: {n: 2 * n}]" + out, false, func(int) map[string]int { return map[string]int{"": 2} }},
		"routes":           {"steps: [route: {when: n > 7, to: a}, route: {copy: true, to: b}, aggregate: {by: [who], " + sum + "]" + out, false, all},
		"parts":            {"steps: [explode: {field: parts, fields: {p: int}}, aggregate: {by: [who], " + sum + "]" + out, false, func(int) map[string]int { return map[string]int{"": 2} }},
		"branches": {`steps:
  - dedup: {fields: [id]}
  - branches:
      small: {when: n < 5, steps: [aggregate: {by: [who], time_field: at, window: 1mo, ` + sum + `], forward: {to: small}}
      all: {forward: {to: all}}`, true, func(n int) map[string]int { return map[string]int{"": 1, "all": 1, "small": 1 - n/5} }},
	} {
		t.Run(name, func(t *testing.T) {
			s := servedWith(t, c.steps)
			random, want, seen := rand.New(rand.NewPCG(1, 2)), map[string]map[string]int{}, map[int]bool{}
			var text strings.Builder
			for range 5000 {
				id := random.IntN(4000)
				day, n := fmt.Sprintf("2026-03-%02d", 1+id%9), 1+id/9%9
				fmt.Fprintf(&text, `{"id": %d, "who": "c%d", "at": "%sT%02d:59:59Z", "n": %d, "parts": [{"p": 1}, {"p": 2}]}`+"\n", id, id%50/45*id, day, id%24, n)
				for branch, times := range c.times(n) {
					if times > 0 && (!c.dedup || !seen[id]) {
						if want[branch] == nil {
							want[branch] = map[string]int{}
						}
						want[branch][day] += times * n
					}
				}
				seen[id] = true
			}
			s.Deliver("in/a.jsonl", text.String())
			s.awaitBatch("1")
			s.expectDays(want)
		})
	}
}

func TestDaysFollowLateRecordsReplaysAndCorrections(t *testing.T) {
	s := servedWith(t, `steps:
  - branches:
      daily:
        steps: [aggregate: {by: [who], time_field: at, window: 1d, values: {n: sum(n), most: max(n)}}]
        forward: {to: out}`)
	deliver := func(batch string, day, n int) {
		s.Deliver("in/"+batch+".jsonl", fmt.Sprintf(`{"who": "a", "at": "2026-03-%02dT10:00:00Z", "n": %d}`+"\n", day, n))
		s.awaitBatch(batch)
	}
	deliver("1", 1, 5)
	deliver("2", 3, 7)
	deliver("3", 1, 100)
	all := map[string]int{"2026-03-01": 105, "2026-03-03": 7}
	s.expectDays(map[string]map[string]int{"": all, "daily": {"2026-03-01": 5, "2026-03-03": 7}})
	s.call(`POST /workflows/w/rejects/replay {"all": true}`, `200 {"rejects":1`)
	s.expectDays(map[string]map[string]int{"": all, "daily": all})
	s.call("GET /workflows/w/days", `200 .*"amount":"3"}\],"others":"0"}\]}`) // records
	s.call(`POST /workflows/w/back-out {"files": ["1.jsonl"]}`, "200")
	all["2026-03-01"] = 100
	s.expectDays(map[string]map[string]int{"": all, "daily": all})
	s.call("GET /workflows/w/days/2026-03-03?field=n&branch=daily", `200 {"batches":\[{"batch":2,"amount":"7","files":1,"first_file":"in/2.jsonl"}\]}`)
}

func TestADuplicateLeadsToTheRecordWithItsKey(t *testing.T) {
	for name, steps := range map[string]string{
		"all fields":     "steps: [dedup: {fields: all}]\nforward: {to: out}",
		"a computed key": "steps: [map: {key: lower(id)}, dedup: {fields: [key]}]\nforward: {to: out}",
		"in a branch":    "steps: [branches: {b: {steps: [map: {key: lower(id)}, dedup: {fields: [n, key]}], forward: {to: out}}}]",
		"of parts":       "steps: [explode: {field: parts, fields: {p: int}}, dedup: {fields: [p]}]\nforward: {to: out}",
	} {
		t.Run(name, func(t *testing.T) {
			s := servedWith(t, steps)
			s.Deliver("in/a.jsonl", `{"id": "x", "n": 1, "parts": [{"p": 1}]}`+"\n"+`{"id": "y", "n": 2, "parts": [{"p": 2}]}`+"\n")
			s.awaitBatch("1")
			s.Deliver("in/b.jsonl", `{"id": "z", "n": 2, "parts": [{"p": 3}]}`+"\n"+`{"n": 2, "id": "y", "parts": [{"p": 2}]}`+"\n")
			s.awaitBatch("2")
			branch := map[string]string{"in a branch": "b"}[name]
			s.call("GET /workflows/w/duplicates/kept?batch=2&file=in/b.jsonl&line=2&branch="+branch,
				`200 {"record":{"batch":1,"file":"in/a.jsonl","line":2,[^\n]*"kept":true[^\n]*\n{"record":{"batch":2,"file":"in/b.jsonl","line":2,[^\n]*"duplicate"[^\n]*\n{"end"`)
		})
	}
}

func TestTheRecordKeptIsFoundInEitherDirection(t *testing.T) {
	for conflicts, spots := range map[string][2]string{"first": {"8", "2"}, "last": {"2", "8"}} {
		t.Run(conflicts, func(t *testing.T) {
			s := servedWith(t, "steps: [dedup: {fields: [id], conflicts: "+conflicts+"}]\nforward: {to: out}")
			for i, id := range strings.Fields("a x b c d e f x") {
				s.Deliver(fmt.Sprintf("in/%d.jsonl", i+1), fmt.Sprintf(`{"id": %q, "n": %d}`+"\n", id, i))
				s.awaitBatch(fmt.Sprint(i + 1))
			}
			if conflicts == "last" {
				s.awaitBatch("9") // the correction
			}
			s.call(fmt.Sprintf("GET /workflows/w/duplicates/kept?batch=%s&file=in/%[1]s.jsonl&line=1", spots[0]),
				`200 (?s:.*)"file":"in/`+spots[1]+`.jsonl"[^\n]*"kept":true`)
		})
	}
}

func TestARejectedRecordIsNotTheOneKept(t *testing.T) {
	s := servedWith(t, "steps: [dedup: {fields: [id], conflicts: last}, map: {m: 100 / n}]\nforward: {to: out}")
	for i, n := range []int{10, 0, 20} {
		s.Deliver(fmt.Sprintf("in/%d.jsonl", n), fmt.Sprintf(`{"id": 1, "n": %d}`+"\n", n))
		s.await("GET /workflows/w", fmt.Sprintf(`200 .*"read":%d,.*"unfinished_batches":0`, i+1))
	}
	s.await("GET /workflows/w/export", `(?s)200 .*,20,`)
	found := s.call("GET /workflows/w/duplicates/kept?batch=1&file=in/10.jsonl&line=1", `(?s)200 (.*"file":"in/20.jsonl"[^\n]*"kept":true.*)`)
	testkit.Equal(t, "the records kept in "+found, strings.Count(found, `"kept":true`), 1)
}
