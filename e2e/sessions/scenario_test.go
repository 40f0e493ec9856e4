package sessions

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"
)

// wrapAt is above every counter.
const wrapAt = 100

// rules are an aggregate's settings.
type rules struct {
	window                         string // none, 1h or 1d, in Berlin
	when, emit, delta, startsOnly  bool
	wraps, gauge                   bool
	idle, timeout, grace, remember time.Duration
}

// event is an input record, or a row on its way to the second aggregate.
type event struct {
	id      int
	key     string
	time    time.Time
	status  string
	cents   int64
	weight  float64
	counter int64 // -1 for none
}

type batch struct {
	clock time.Time
	files [][]event
	flush bool
}

// scenario is a workflow and its input.
type scenario struct {
	dedup         string // the fields; which they are decides the number of stages
	first, second rules
	batches       []batch
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

func newScenario(random *rand.Rand) *scenario {
	oneIn := func(n int) bool { return random.IntN(n) == 0 }
	r := rules{
		window:   pick(random, "", "", "1h", "1d"),
		when:     oneIn(2),
		emit:     oneIn(3),
		delta:    oneIn(2),
		idle:     pick(random, 0, 0, 20*time.Minute, time.Hour),
		timeout:  pick(random, 0, 0, time.Hour, 3*time.Hour),
		remember: pick(random, 0, 3*time.Hour, 720*time.Hour, 720*time.Hour),
	}
	r.wraps, r.gauge = r.delta && oneIn(2), !r.delta && oneIn(3)
	r.startsOnly = r.window == "" && oneIn(2)
	if r.window != "" || r.when || r.idle > 0 {
		r.grace = pick(random, 0, 0, 30*time.Minute)
	}
	s := &scenario{
		dedup: pick(random, "", "id", "id, key"),
		first: r,
		second: rules{
			window:  pick(random, "1h", "1d"),
			emit:    true,
			grace:   pick(random, 0, time.Hour),
			timeout: pick(random, 0, 0, 2*time.Hour),
		}}

	// The evening before Berlin's day of 23 hours, or of 25, or that day's own.
	clock := pick(random, time.Date(2026, 3, 28, 20, 0, 0, 0, time.UTC), time.Date(2026, 10, 24, 20, 0, 0, 0, time.UTC))
	clock = clock.Add(pick(random, 0, 24*time.Hour))
	id := 0
	keys := pick(random, 3, 12, 40)
	lag := pick(random, 0, 2*time.Hour, 72*time.Hour)
	// A steady counter rises with time, but for a few readings. The others jump about.
	steady := oneIn(2)
	start := clock.Add(-lag - 4*time.Hour)
	for range 4 + random.IntN(3) {
		clock = clock.Add(pick(random, 10*time.Minute, time.Hour, time.Hour, 3*time.Hour))
		b := batch{clock: clock, flush: oneIn(12), files: make([][]event, pick(random, 0, 1, 2, 2, 3))}
		if len(b.files) == 0 && r.remember <= 3*time.Hour {
			b.files = append(b.files, nil) // forgetting waits for a batch, and a run with no file need not make one
		}
		for file := range b.files {
			records := 1 + random.IntN(30)
			if lag > 24*time.Hour && oneIn(3) {
				records += 120 // so that one outlier is under 1%
			}
			for i := range records {
				// On a coarse grid, so that times often tie and fall on edges.
				age := 10 * time.Minute * time.Duration(random.IntN(pick(random, 6, 6, 6, 24))-1)
				e := event{
					key:     fmt.Sprint("k", random.IntN(keys)),
					time:    clock.Add(-lag - age),
					status:  pick(random, "Start", "Start", "Interim", "Interim", "Interim", "Stop", "test"),
					cents:   random.Int64N(2000) - 500,
					weight:  math.Ldexp(random.NormFloat64(), random.IntN(60)-20),
					counter: max(-1, random.Int64N(100)-20),
				}
				if steady && !oneIn(6) {
					e.counter = int64(e.time.Sub(start)/(10*time.Minute)) * 3 % wrapAt
				}
				id++
				if oneIn(40) {
					e.time = clock.Add(25 * time.Hour)
				} else if i == 119 && file == 0 {
					e.time = clock
				}
				e.id = id
				if oneIn(6) {
					e.id = 1 + random.IntN(id)
				}
				b.files[file] = append(b.files[file], e)
			}
		}
		s.batches = append(s.batches, b)
	}
	s.batches = append(s.batches, batch{clock: clock, flush: true})
	return s
}

func (r rules) yaml() string {
	text := fmt.Sprintf("      remember: %s\n      close:\n        grace: %s\n", r.remember, r.grace)
	for _, line := range []struct {
		wanted bool
		text   string
	}{
		{r.when, `  when: status == "Stop"`}, {r.idle > 0, fmt.Sprint("  idle: ", r.idle)},
		{r.timeout > 0, fmt.Sprint("  timeout: ", r.timeout)},
		{r.window != "", "window: {zone: Europe/Berlin, size: " + r.window + "}"}, {r.emit, "late: emit"},
		{r.gauge, "gauges: [counter]"},
		{r.startsOnly, `records: [{when: status == "Start"}, {when: status != "Start", opens: false}]`},
	} {
		if line.wanted {
			text += "      " + line.text + "\n"
		}
	}
	return text
}

// counterFunction is delta, or else one that the rules allow.
func (r rules) counterFunction() string {
	switch {
	case r.delta:
		return "delta"
	case r.emit:
		return "max"
	}
	return "last"
}

func (r rules) counterArguments() string {
	if r.wraps {
		return fmt.Sprint("counter, ", wrapAt)
	}
	return "counter"
}

func (s *scenario) yaml(partitions int) string {
	dedup := ""
	if s.dedup != "" {
		dedup = "  - dedup: {fields: [" + s.dedup + "]}\n"
	}
	return fmt.Sprintf(`name: random
partition: {max_scale_factor: %d}
collect: {from: in, fields: {ts: timestamp, amount: decimal, weight: float, counter: int}}
audit: {totals: [amount]}
forward: {to: totals}
steps:
  - filter: status != "test"
%s  - aggregate:
      by: [key]
      time_field: ts
%s      values:
        n: count()
        amount: sum(amount)
        weight: sum(weight)
        ended: max(ts)
        first_id: first(id)
        statuses: count_distinct(status)
        counter: %s(%s)
        why: close_reason()
  - route: {copy: true, to: sessions}
  - aggregate:
      by: [statuses]
      time_field: ended
%s      values: {n: count(), amount: sum(amount), weight: sum(weight), why: close_reason()}
`, partitions, dedup, s.first.yaml(), s.first.counterFunction(), s.first.counterArguments(), s.second.yaml())
}

func csvText(events []event) string {
	var b strings.Builder
	b.WriteString("id,key,ts,status,amount,weight,counter\n")
	for _, e := range events {
		fmt.Fprintf(&b, "%d,%s,%s,%s,%s,%s,%s\n",
			e.id, e.key, timeText(e.time), e.status, centsText(e.cents), floatText(e.weight), counterText(e.counter))
	}
	return b.String()
}

func timeText(t time.Time) string  { return t.UTC().Format(time.RFC3339) }
func centsText(cents int64) string { return fmt.Sprintf("%.2f", float64(cents)/100) }
func floatText(f float64) string   { return strconv.FormatFloat(f, 'f', -1, 64) }

func counterText(n int64) string {
	if n < 0 {
		return ""
	}
	return fmt.Sprint(n)
}
