package sessions

import (
	"cmp"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"
	_ "time/tzdata"

	"example.com/weir/workflow"
)

var berlin, _ = time.LoadLocation("Europe/Berlin") // built in

func (r rules) windowOf(t time.Time) (start, end time.Time) {
	switch year, month, day := t.In(berlin).Date(); r.window {
	case "1h":
		return t.Truncate(time.Hour), t.Truncate(time.Hour).Add(time.Hour)
	case "1d":
		return time.Date(year, month, day, 0, 0, 0, 0, berlin).UTC(), time.Date(year, month, day+1, 0, 0, 0, 0, berlin).UTC()
	}
	return start, end
}

// numbered is an event and its place in all the input.
type numbered struct {
	event
	place    int
	dedupKey string
	ends     int // 1 if it ends its session
}

// session is its records, in order. Its values are worked out when it closes.
type session []numbered

func (s session) last() time.Time { return s[len(s)-1].time }

func (s session) has(status string) bool {
	return slices.ContainsFunc(s, func(e numbered) bool { return e.status == status })
}

func merged(a, b session) session {
	return slices.SortedFunc(slices.Values(slices.Concat(a, b)), func(a, b numbered) int {
		return cmp.Or(a.time.Compare(b.time), a.ends-b.ends, a.place-b.place)
	})
}

func (s session) sums() (cents int64, weight float64) {
	var exact big.Rat
	for _, e := range s {
		cents += e.cents
		exact.Add(&exact, new(big.Rat).SetFloat64(e.weight))
	}
	weight, _ = exact.Float64()
	return cents, weight
}

// history is what is known of one key.
type history struct {
	open, late       []session
	arrived, touched time.Time
	ended            time.Time // the last record that when or idle closed
	meter            meter
}

// aggregator follows docs/reference/aggregates.md, with everything in memory.
type aggregator struct {
	rules
	keys    map[string]*history
	horizon time.Time
	memory  memory
	// recordTime is as of the end of the batch in hand.
	recordTime time.Time
}

// take returns the records that it rejects, by reason.
func (a *aggregator) take(events []numbered, clock time.Time) map[string]session {
	rejected := map[string]session{}
	fresh := map[*history]session{}
	for _, e := range events {
		start, _ := a.windowOf(e.time)
		key := e.key
		if !a.when && a.idle == 0 && !a.delta {
			key += timeText(start) // such windows time out one by one
		}
		h := cmp.Or(a.keys[key], &history{})
		a.keys[key] = h
		if a.when && e.status == "Stop" {
			e.ends = 1
		}
		if a.isLate(h, e) && !a.emit {
			rejected["late"] = append(rejected["late"], e)
		} else {
			fresh[h] = append(fresh[h], e)
		}
	}
	for h, arrivals := range fresh {
		was := len(slices.Concat(h.open...))
		known := was > 0 || !h.touched.IsZero()
		parts := slices.Clone(h.open)
		for _, e := range greatestFirst(arrivals) {
			if reason := a.objection(h, known, parts, e); reason != "" {
				rejected[reason] = append(rejected[reason], e)
			} else {
				parts = append(parts, session{e})
			}
		}
		h.open = nil
		for _, s := range a.join(h, parts) {
			switch {
			case a.isLate(h, s[0]):
				h.late = append(h.late, s)
			case a.isUnmatched(h, s):
				rejected["unmatched"] = append(rejected["unmatched"], s...)
			default:
				h.open = append(h.open, s)
			}
		}
		if len(slices.Concat(h.open...)) > was || len(h.late) > 0 {
			h.arrived = clock
		}
	}
	return rejected
}

func (a *aggregator) isLate(h *history, e numbered) bool {
	_, end := a.windowOf(e.time)
	return (a.window != "" && !end.After(a.horizon)) || !e.time.After(h.ended)
}

func (a *aggregator) isUnmatched(h *history, s session) bool {
	return a.startsOnly && !s.has("Start") && !a.isLate(h, s[0])
}

func (a *aggregator) apart(h *history, s, next session) bool {
	late := a.isLate(h, s[0])
	gap := next[0].time.Sub(s.last())
	if late != a.isLate(h, next[0]) || a.windowText(s) != a.windowText(next) {
		return true
	}
	return (gap > 0 && a.when && s.has("Stop")) || (!late && a.idle > 0 && gap > a.idle)
}

// join joins neighbours that are not apart.
func (a *aggregator) join(h *history, parts []session) (whole []session) {
	for _, part := range slices.SortedFunc(slices.Values(parts), func(a, b session) int { return a[0].time.Compare(b[0].time) }) {
		if n := len(whole) - 1; n >= 0 && !a.apart(h, whole[n], part) {
			whole[n] = merged(whole[n], part)
		} else {
			whole = append(whole, part)
		}
	}
	return whole
}

func (a *aggregator) windowText(s session) string {
	if a.window == "" {
		return ""
	}
	start, end := a.windowOf(s[0].time)
	return timeText(start) + "," + timeText(end) + ","
}

// ending says how a session will end by record time, and whether that has come.
func (a *aggregator) ending(s session) (reason string, now bool) {
	_, end := a.windowOf(s[0].time)
	switch idleAfter := s.last().Add(a.idle); {
	case a.when && s.has("Stop"):
		return "when", a.grace == 0 || !a.horizon.Before(s.last())
	case a.idle > 0 && (a.window == "" || end.Sub(idleAfter) > 0):
		return "idle", a.horizon.After(idleAfter)
	case a.window != "":
		return "window", !a.horizon.Before(end)
	}
	return "", false
}

func (a *aggregator) close(b batch, recordTime time.Time, emit func(h *history, s session, reason string)) {
	if horizon := recordTime.Add(-a.grace); horizon.After(a.horizon) {
		a.horizon = horizon
	}
	for _, h := range a.keys {
		closeOne := func(s session, reason string) {
			h.touched = b.clock
			if reason == "when" || reason == "idle" {
				h.ended = s.last()
			}
			emit(h, s, reason)
		}
		for _, s := range h.late {
			closeOne(s, "late")
		}
		for h.late = nil; len(h.open) > 0; h.open = h.open[1:] {
			reason, _ := a.ending(h.open[0])
			switch {
			case slices.ContainsFunc(h.open, func(s session) bool { _, now := a.ending(s); return now }):
			case a.window == "" && !a.when && a.idle == 0 && a.timeout == 0:
				reason = "batch"
			case a.timeout > 0 && b.clock.Sub(h.arrived) >= a.timeout:
				reason = "timeout"
			case b.flush:
				reason = "flush"
			default:
				reason = ""
			}
			if reason == "" {
				break
			}
			closeOne(h.open[0], reason)
		}
	}
	a.forget(b.clock)
	a.memory.pass(b.clock, recordTime, a.remember)
}

func (a *aggregator) forget(clock time.Time) {
	for key, h := range a.keys {
		if len(h.open) == 0 && !h.meter.runs(a.rules) && clock.Sub(h.touched) >= a.remember {
			delete(a.keys, key)
		}
	}
}

// reachOf returns the latest of a batch's times, but for under 1% that are more than a day beyond the rest.
func reachOf(times []time.Time) (reach time.Time) {
	for i, t := range slices.SortedFunc(slices.Values(times), time.Time.Compare) {
		if 100*(len(times)-i) < len(times) && t.Sub(reach) > 24*time.Hour {
			break
		}
		reach = t
	}
	return reach
}

// outcome is what a batch should do.
type outcome struct {
	summary workflow.Summary
	rows    []string
	cents   map[string]int64 // the control total
	met     []string         // the reasons for closing and rejecting
}

// expect works out each batch's outcome.
func (s *scenario) expect() (outcomes []outcome) {
	first := &aggregator{rules: s.first, keys: map[string]*history{}}
	second := &aggregator{rules: s.second, keys: map[string]*history{}}
	seen := map[string]bool{}
	place := 0
	recordTime := time.Time{}
	for _, b := range s.batches {
		o := outcome{summary: workflow.Summary{Files: int64(len(b.files))}, cents: map[string]int64{}}
		count := func(figure *int64, name string, e event) {
			*figure++
			o.cents[name] += e.cents
		}
		var events, rows []numbered
		var times []time.Time
		for _, e := range slices.Concat(b.files...) {
			count(&o.summary.Read, "read", e)
			if e.status == "test" {
				count(&o.summary.Filtered, "filtered", e)
				continue
			}
			future := e.time.Sub(b.clock) > 24*time.Hour
			if !future {
				times = append(times, e.time)
			}
			place++
			key := map[string]string{"": fmt.Sprint(place), "id": fmt.Sprint(e.id), "id, key": fmt.Sprint(e.id, e.key)}[s.dedup]
			switch {
			case seen[key]:
				count(&o.summary.Duplicates, "duplicates", e)
				o.summary.Conflicts++ // no two records have the same weight
			case future:
				count(&o.summary.Rejected, "rejected", e)
			default:
				events = append(events, numbered{event: e, place: place, dedupKey: key})
				seen[key] = true
			}
		}
		if reach := slices.MinFunc([]time.Time{reachOf(times), b.clock}, time.Time.Compare); reach.After(recordTime) {
			recordTime = reach
		}
		if len(times) > 0 && reachOf(times).Before(slices.MaxFunc(times, time.Time.Compare)) {
			o.met = append(o.met, "an outlier")
		}
		first.recordTime = recordTime
		o.summary.Accepted = int64(len(events))
		for reason, rejected := range first.take(events, b.clock) {
			for _, e := range rejected {
				count(&o.summary.Rejected, "rejected", e.event)
				delete(seen, e.dedupKey) // for later batches
				o.summary.Accepted--
				o.met = append(o.met, "rejected as "+reason)
			}
		}
		first.close(b, recordTime, func(h *history, s session, reason string) {
			statuses := map[string]bool{}
			for _, e := range s {
				statuses[e.status] = true
			}
			cents, weight := s.sums()
			counter, sound := h.meter.bill(first.rules, s)
			if !sound {
				count(&o.summary.RejectedRows, "rejected", event{cents: cents})
				return
			}
			o.met = append(o.met, reason)
			o.rows = append(o.rows, "sessions: "+s[0].key+","+first.windowText(s)+strings.Join([]string{
				fmt.Sprint(len(s)), centsText(cents), floatText(weight), timeText(s.last()), fmt.Sprint(s[0].id),
				fmt.Sprint(len(statuses)),
				counterText(counter), reason,
			}, ","))
			rows = append(rows, numbered{
				event: event{key: fmt.Sprint(len(statuses)), time: s.last(), cents: cents, weight: weight},
			})
		})
		second.take(rows, b.clock)
		second.close(b, recordTime, func(_ *history, s session, reason string) {
			cents, weight := s.sums()
			o.cents["written"] += cents
			o.rows = append(o.rows, fmt.Sprintf("totals: %s,%s%d,%s,%s,%s", s[0].key, second.windowText(s), len(s), centsText(cents), floatText(weight), reason))
		})
		for _, a := range []*aggregator{first, second} {
			for _, h := range a.keys {
				cents, _ := slices.Concat(h.open...).sums()
				o.summary.OpenSessions += int64(len(h.open))
				o.cents["open"] += cents
			}
		}
		slices.Sort(o.rows)
		o.summary.Written = int64(len(o.rows))
		outcomes = append(outcomes, o)
	}
	return outcomes
}
