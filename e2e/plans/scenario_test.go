package plans

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

// The records lie in the 100 days from here, which have a short month and a change of the clocks.
var firstTime = time.Date(2026, 1, 20, 0, 0, 0, 0, time.UTC)

const customers = 5

// scenario is a price plan with a branch for each step under test.
type scenario struct {
	random   *rand.Rand
	zone     *time.Location
	anchors  []time.Time // by customer
	days     int         // of a window, or 0 for a month
	percent  int
	mode     string
	tiers    []tier
	rates    []rate
	ratesEnd bool // or else each holds until the next
	events   []event
}

type tier struct{ upTo, price, flat int }

type rate struct {
	who, rate int
	from, to  time.Time
}

type event struct {
	id            string
	who, n, level int
	at            time.Time
	skus          []int
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func newScenario(random *rand.Rand) *scenario {
	zone, _ := time.LoadLocation(pick(random, "UTC", "Europe/Berlin", "America/New_York"))
	s := &scenario{
		random: random, zone: zone, days: pick(random, 0, 0, 7, 10), percent: pick(random, 1, 50, 95, 100),
		mode: pick(random, "graduated", "volume"), ratesEnd: random.IntN(2) == 0,
	}
	for upTo := 1 + random.IntN(20); len(s.tiers) < 3; upTo += 1 + random.IntN(100) {
		s.tiers = append(s.tiers, tier{upTo, random.IntN(200), pick(random, 0, 0, 999)})
	}
	s.tiers[2].upTo = 0
	for who := range customers {
		s.anchors = append(s.anchors, time.Date(2026, pick[time.Month](random, 1, 3), pick(random, 1, 17, 29, 31), 0, 0, 0, 0, zone))
		for day := random.IntN(10); day < 100; day += pick(random, 0, 0, 2) {
			from := firstTime.AddDate(0, 0, day)
			day += 1 + random.IntN(20)
			s.rates = append(s.rates, rate{who, len(s.rates), from, firstTime.AddDate(0, 0, day)})
		}
	}
	random.Shuffle(len(s.rates), func(i, j int) { s.rates[i], s.rates[j] = s.rates[j], s.rates[i] })
	return s
}

// batch returns events around a day. Many fall on a bound, or at one time, and some have come before.
func (s *scenario) batch(day int) (batch []event) {
	random := s.random
	for range pick(random, 3, 40, 300) {
		e := event{
			id: fmt.Sprint("e", len(s.events)), who: random.IntN(customers), n: random.IntN(40) - 1, level: max(0, random.IntN(90)-20),
			at: firstTime.AddDate(0, 0, max(0, day-random.IntN(30))).Add(pick(random, 0, 0, 5*time.Hour, 24*time.Hour-time.Second)),
		}
		for range random.IntN(4) {
			e.skus = append(e.skus, random.IntN(150))
		}
		if len(s.events) > 0 && random.IntN(10) == 0 {
			e = pick(random, s.events...)
		}
		s.events = append(s.events, e)
		batch = append(batch, e)
	}
	return batch
}

func (s *scenario) jsonLines(events []event) string {
	var text strings.Builder
	for _, e := range events {
		var items []string
		for i, sku := range e.skus {
			items = append(items, fmt.Sprintf(`{"sku":%d,"place":%d}`, sku, i))
		}
		fmt.Fprintf(&text, `{"id":%q,"who":%d,"at":%q,"since":%q,"n":%d,"level":%d,"items":[%s]}`+"\n",
			e.id, e.who, stamp(e.at), stamp(s.anchors[e.who]), e.n, e.level, strings.Join(items, ","))
	}
	return text.String()
}

func (s *scenario) ratesFile() string {
	text := "who,from,to,rate\n"
	for _, r := range s.rates {
		text += fmt.Sprintf("%d,%s,%s,%d\n", r.who, stamp(r.from), stamp(r.to), r.rate)
	}
	return text
}

// tiersAs spells the tiers for the workflow file, and as a reference file.
func (s *scenario) tiersAs() (listed, file string) {
	file = "up_to,price,flat\n"
	for _, t := range s.tiers {
		upTo := strings.TrimPrefix(fmt.Sprint(t.upTo), "0")
		listed += fmt.Sprintf("{up_to: %s, price: %s, flat: %s}, ", upTo, money(t.price), money(t.flat))
		file += fmt.Sprintf("%s,%s,%s\n", upTo, money(t.price), money(t.flat))
	}
	return listed, file
}

func (s *scenario) yaml(partitions int) string {
	size, to := "1mo", ""
	if s.days > 0 {
		size = fmt.Sprint(s.days, "d")
	}
	if s.ratesEnd {
		to = ", to: to"
	}
	listed, _ := s.tiersAs()
	return fmt.Sprintf(`name: plan
partition: {max_scale_factor: %d}
collect: {from: in/*.jsonl, settle: 0s, fields: {who: int, at: timestamp, since: timestamp, n: int, level: int}}
audit: {totals: [n]}
steps:
  - dedup: {fields: [id], keep: 999d}
  - branches:
      range:
        steps:
          - lookup: {file: rates.csv, match: {who: who}, range: {value: at, from: from%s}, fields: {rate: int}}
        forward: {to: range, files: batch, columns: [id, rate]}
      tiers:
        steps:
          - tiers: {quantity: n, mode: %s, prices: [%s]}
        forward: {to: tiers, columns: [id, amount]}
      balance:
        when: n >= 0
        steps:
          - balance: {by: [who], time_field: at, window: %[5]s, amount: n}
          - tiers: {quantity: n, start: before, mode: %[3]s, file: tiers.csv}
        forward: {to: balance, columns: [id, before, after, amount]}
      explode:
        steps:
          - explode: {field: items, fields: {sku: int, place: int}}
          - dedup: {fields: [who, sku], conflicts: first, keep: 999d}
        forward: {to: explode, files: batch, columns: [id, sku, place]}
      windows:
        steps:
          - aggregate:
              by: [who]
              time_field: at
              window: %[5]s
              close: manual
              values: {usual: 'percentile(n, %[6]d)', mean: time_weighted(level)}
          - map: {mean: 'round(mean, 6)'}
        forward: {to: windows, files: batch}
`, partitions, to, s.mode, listed, fmt.Sprintf("{size: %s, zone: %s, anchor: since}", size, s.zone), s.percent)
}
