package plans

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"example.com/weir/internal/testkit"
	"example.com/weir/workflow"
)

// row has the fields v, which every step adds to, and g, k, m, n and day, which steps only read.
type row map[string]int

// link is some steps, and what they do to rows.
type link struct {
	name, yaml string
	apply      func([]row) []row
	bars       string // the links that cannot follow
}

func each(change func(row) []row) func([]row) []row {
	return func(rows []row) (made []row) {
		for _, r := range rows {
			made = append(made, change(maps.Clone(r))...)
		}
		return made
	}
}

func adding(amount func(row) int) func([]row) []row {
	return each(func(r row) []row { r["v"] += amount(r); return []row{r} })
}

func balanceOf(amount func(row) int) func([]row) []row {
	return func(rows []row) []row {
		totals := map[int]int{}
		slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(a["day"], b["day"]) })
		return adding(func(r row) int { totals[r["g"]] += amount(r); return totals[r["g"]] })(rows)
	}
}

func totalsBy(key func(row) int) func([]row) []row {
	return func(rows []row) []row {
		groups := map[int]row{}
		for _, r := range rows {
			if g, open := groups[key(r)]; open {
				g["v"], g["n"], g["m"], g["day"] = g["v"]+r["v"], g["n"]+r["n"], max(g["m"], r["m"]), max(g["day"], r["day"])
			} else {
				groups[key(r)] = maps.Clone(r)
			}
		}
		return slices.Collect(maps.Values(groups))
	}
}

const totals = "values: {v: sum(v), n: sum(n), m: max(m), at: max(at)}"

var links = []link{
	{"dedup", "dedup: {fields: [k], conflicts: first}", func(rows []row) []row {
		seen := map[int]bool{}
		return slices.DeleteFunc(rows, func(r row) bool { defer func() { seen[r["k"]] = true }(); return seen[r["k"]] })
	}, "dedup"},
	{"explode", "explode: {field: items, fields: {e: int}}, map: {v: v + e}", each(func(r row) (made []row) {
		for e := range r["m"] {
			made = append(made, maps.Clone(r))
			made[e]["v"] += e
		}
		return made
	}), "explode"},
	{"count", "balance: {by: [g], time_field: at, window: 1y, amount: 1}, map: {v: v + after}", balanceOf(func(row) int { return 1 }), "dedup"},
	{"sum", "balance: {by: [g], time_field: at, amount: n * 2}, map: {v: v + after}", balanceOf(func(r row) int { return 2 * r["n"] }), "dedup"},
	{"tiers", "tiers: {quantity: n, prices: [{up_to: 5, price: 0}, {price: m}]}, map: {v: v + int(amount)}",
		adding(func(r row) int { return max(0, r["n"]-5) * r["m"] }), ""},
	{"lookup", "lookup: {file: rates.csv, range: {value: n + 1, from: from}, fields: {rate: int}}, map: {v: v + rate}",
		adding(func(r row) int { return 100 * min(1, (r["n"]+1)/7) }), ""},
	{"filter", "filter: m != 1", func(rows []row) []row { return slices.DeleteFunc(rows, func(r row) bool { return r["m"] == 1 }) }, ""},
	{"route", "route: {when: n > 3, copy: true, to: copies, columns: [v]}", func(rows []row) []row { return rows }, "dedup"},
	{"batch", "aggregate: {by: [g], " + totals + "}", totalsBy(func(r row) int { return r["g"] }), "dedup explode"},
	{"days", "aggregate: {by: [g], time_field: at, window: 1d, " + totals + "}",
		totalsBy(func(r row) int { return 100*r["g"] + r["day"] }), "dedup explode"},
	{"branches", "", func(rows []row) []row { return rows }, "branches"},
}

// A stage is sent only the fields that it needs. Here the output has none of those that the steps read,
// so one that fails to travel, between any two kinds of step, changes a figure.
func TestStepsInAnyOrderEqualTheirModel(t *testing.T) {
	testkit.Long(t)
	for seed := range 8 * *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			h, random := testkit.New(t), rand.New(rand.NewPCG(seed, 0))
			var rows []row
			var input strings.Builder
			for range 40 {
				r := row{"v": random.IntN(9), "g": random.IntN(4), "k": random.IntN(30), "m": random.IntN(4), "n": random.IntN(12), "day": 1 + random.IntN(5)}
				fmt.Fprintf(&input, `{"v":%d,"g":"g%d","k":"k%d","m":%d,"n":%d,"at":"2026-01-0%d","items":[%s]}`+"\n",
					r["v"], r["g"], r["k"], r["m"], r["n"], r["day"], strings.Join([]string{`{"e":0}`, `{"e":1}`, `{"e":2}`}[:r["m"]], ","))
				rows = append(rows, r)
			}
			steps, end, barred := "steps: [", "], forward: {to: out, columns: [v], files: "+pick(random, "batch", "partition")+"}", ""
			for range 1 + random.IntN(5) {
				l := pick(random, links...)
				switch {
				case strings.Contains(barred, l.name):
					continue
				case l.name == "branches":
					steps += "branches: {other: {forward: {to: other, columns: [v]}}, main: {steps: ["
					end += "}}]"
				default:
					steps += l.yaml + ", "
				}
				rows, barred = l.apply(rows), barred+l.bars
			}
			h.Write("in/a.jsonl", input.String())
			h.Write("rates.csv", "from,rate\n0,0\n7,100\n")
			h.Write("w.yaml", "{name: w, partition: {max_scale_factor: 2}, "+
				"collect: {from: in, settle: 0s, fields: {v: int, m: int, n: int, at: timestamp}}, "+steps+end+"}")
			t.Log(steps + end) // shown if the test fails
			w, err := workflow.Load(h.Path("w.yaml"))
			h.Must(err)
			summary, err := w.Run(t.Context(), workflow.Options{}, workflow.Batches{Flush: true})
			h.Must(err)
			h.Assert(!summary.NeedsAttention(), "there are rejects:\n%s", summary)
			var want []string
			for _, r := range rows {
				want = append(want, fmt.Sprint(r["v"]))
			}
			h.WantRows("out", want...)
		})
	}
}
