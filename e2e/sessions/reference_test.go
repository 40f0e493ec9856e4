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
	place int
}

// session is its records, in order. Its values are worked out when it closes.
type session []numbered

func (s session) last() time.Time { return s[len(s)-1].time }

func (s session) has(status string) bool {
	return slices.ContainsFunc(s, func(e numbered) bool { return e.status == status })
}

func merged(a, b session) session {
	return slices.SortedFunc(slices.Values(slices.Concat(a, b)), func(a, b numbered) int { return cmp.Or(a.time.Compare(b.time), a.place-b.place) })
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
	billed           *numbered
}

// aggregator follows docs/sessions.md, with everything in memory.
type aggregator struct {
	rules
	keys    map[string]*history
	horizon time.Time
}

// take returns the records that it rejects, by reason.
func (a *aggregator) take(events []numbered, clock time.Time) map[string]session {
	rejected, fresh := map[string]session{}, map[*history][]session{}
	for _, e := range events {
		start, end := a.windowOf(e.time)
		key := e.key
		if !a.when && a.idle == 0 && !a.delta {
			key += timeText(start) // such windows time out one by one
		}
		h := cmp.Or(a.keys[key], &history{})
		a.keys[key] = h
		switch late := (a.window != "" && !end.After(a.horizon)) || !e.time.After(h.ended); {
		case !late:
			fresh[h] = append(fresh[h], session{e})
		case a.emit:
			h.late = append(h.late, session{e})
		default:
			rejected["late"] = append(rejected["late"], e)
		}
	}
	for _, h := range a.keys {
		h.late = a.join(h.late, func(session, session) bool { return false })
		was := len(slices.Concat(h.open...))
		h.open = slices.DeleteFunc(a.join(append(h.open, fresh[h]...), a.apart), func(s session) bool {
			unmatched := a.startsOnly && !s.has("Start")
			if unmatched {
				rejected["unmatched"] = append(rejected["unmatched"], s...)
			}
			return unmatched
		})
		if len(slices.Concat(h.open...)) > was || len(h.late) > 0 {
			h.arrived = clock
		}
	}
	return rejected
}

func (a *aggregator) apart(s, next session) bool {
	gap := next[0].time.Sub(s.last())
	return (gap > 0 && a.when && s.has("Stop")) || (a.idle > 0 && gap > a.idle)
}

// join joins neighbours that share a window and are not apart.
func (a *aggregator) join(parts []session, apart func(s, next session) bool) (whole []session) {
	slices.SortFunc(parts, func(a, b session) int { return a[0].time.Compare(b[0].time) })
	for _, part := range parts {
		if n := len(whole) - 1; n >= 0 && a.windowText(whole[n]) == a.windowText(part) && !apart(whole[n], part) {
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
			if h.touched = b.clock; reason == "when" || reason == "idle" {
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
}

func (a *aggregator) forget(clock time.Time) {
	for key, h := range a.keys {
		if len(h.open) == 0 && clock.Sub(h.touched) >= a.remember {
			delete(a.keys, key)
		}
	}
}

// counter returns the value of counterFunction, or -1 for none.
func (a *aggregator) counter(h *history, s session) int64 {
	result, before := int64(-1), h.billed
	for _, e := range s {
		if e.counter < 0 {
			continue
		}
		switch a.counterFunction() {
		case "max":
			result = max(result, e.counter)
		case "last":
			result = e.counter
		case "delta":
			result = max(result, 0)
			grew := h.billed != nil && e.counter >= h.billed.counter
			if before != nil && (e.time.Before(before.time) || (e.time.Equal(before.time) && !grew)) {
				continue
			}
			if result += e.counter; grew {
				result -= h.billed.counter
			}
			h.billed = &e
		}
	}
	return result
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
	first, second := &aggregator{rules: s.first, keys: map[string]*history{}}, &aggregator{rules: s.second, keys: map[string]*history{}}
	seen, place, recordTime := map[string]bool{}, 0, time.Time{}
	for _, b := range s.batches {
		o := outcome{summary: workflow.Summary{Files: int64(len(b.files))}, cents: map[string]int64{}}
		count := func(figure *int64, name string, e event) { *figure, o.cents[name] = *figure+1, o.cents[name]+e.cents }
		var events, rows []numbered
		for _, e := range slices.Concat(b.files...) {
			if count(&o.summary.Read, "read", e); e.status == "test" {
				count(&o.summary.Filtered, "filtered", e)
				continue
			}
			future := e.time.Sub(b.clock) > 24*time.Hour
			if !future {
				recordTime = slices.MaxFunc([]time.Time{recordTime, slices.MinFunc([]time.Time{e.time, b.clock}, time.Time.Compare)}, time.Time.Compare)
			}
			place++
			key := map[string]string{"": fmt.Sprint(place), "id": fmt.Sprint(e.id), "id, key": fmt.Sprint(e.id, e.key)}[s.dedup]
			switch {
			case seen[key]:
				count(&o.summary.Duplicates, "duplicates", e)
			case future:
				count(&o.summary.Rejected, "rejected", e)
			default:
				events = append(events, numbered{e, place})
			}
			seen[key] = true
		}
		o.summary.Accepted = int64(len(events))
		for reason, rejected := range first.take(events, b.clock) {
			for _, e := range rejected {
				count(&o.summary.Rejected, "rejected", e.event)
				o.summary.Accepted, o.met = o.summary.Accepted-1, append(o.met, "rejected as "+reason)
			}
		}
		first.close(b, recordTime, func(h *history, s session, reason string) {
			statuses := map[string]bool{}
			for _, e := range s {
				statuses[e.status] = true
			}
			cents, weight := s.sums()
			o.met, o.rows = append(o.met, reason), append(o.rows, "sessions: "+s[0].key+","+first.windowText(s)+strings.Join([]string{
				fmt.Sprint(len(s)), centsText(cents), floatText(weight), timeText(s.last()), fmt.Sprint(s[0].id), fmt.Sprint(len(statuses)),
				counterText(first.counter(h, s)), reason,
			}, ","))
			rows = append(rows, numbered{event: event{key: fmt.Sprint(len(statuses)), time: s.last(), cents: cents, weight: weight}})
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
				o.summary.OpenSessions, o.cents["open"] = o.summary.OpenSessions+int64(len(h.open)), o.cents["open"]+cents
			}
		}
		slices.Sort(o.rows)
		o.summary.Written = int64(len(o.rows))
		outcomes = append(outcomes, o)
	}
	return outcomes
}
