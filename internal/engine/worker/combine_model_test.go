package worker_test

import (
	"fmt"
	"maps"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The model of an aggregate below keeps every record of a group, and uses none of the engine's code.

const callHeader = "id,who,ts,kind,n,charge,rate,tag\n"

const everyFunction = `values: {records: count(), ns: count(n), n: sum(n), charge: sum(charge), mean: avg(charge),
  rate: sum(rate), least: min(charge), most: max(tag), opening: first(tag), %s tags: count_distinct(tag),
  median: "percentile(charge, 50)", why: close_reason()}`

// call is an input record. A nil or an empty text is a null.
type call struct {
	id        int
	who, kind string
	ts        time.Time
	n, cents  *int64
	rate      float64
	tag       string
	origin    string
}

// newCall returns one within three hours of a time. Most are of one key.
func newCall(random *rand.Rand, id int, from time.Time) call {
	c := call{
		id:   id,
		who:  "hot",
		kind: "plain",
		ts:   from.Add(time.Duration(random.IntN(36)) * 5 * time.Minute), // so that many share a time
		rate: math.Ldexp(random.NormFloat64(), random.IntN(40)-20),
	}
	switch share := random.IntN(100); {
	case share < 10:
		c.who = fmt.Sprint("cold-", random.IntN(40))
	case share < 20:
		c.who = ""
	case share < 30:
		c.who = "overflows"
	}
	if random.IntN(10) == 0 {
		c.kind = []string{"dropped", "copied", "routed"}[random.IntN(3)]
	}
	switch {
	case c.who == "overflows":
		c.n = new(math.MaxInt64 - random.Int64N(100))
	case c.who == "hot" && random.IntN(500) == 0: // a partial sum may overflow where the whole does not
		c.n = new(math.MaxInt64 * (1 - 2*random.Int64N(2)) / 3 * 2)
	case random.IntN(5) > 0:
		c.n = new(random.Int64N(2000) - 1000)
	}
	if random.IntN(5) > 0 && c.who != "" {
		c.cents = new(random.Int64N(12)*25 - 50)
	}
	if random.IntN(5) > 0 {
		c.tag = fmt.Sprint("t", random.IntN(20))
	}
	return c
}

func (c call) line() string {
	var n, charge string
	if c.n != nil {
		n = fmt.Sprint(*c.n)
	}
	if c.cents != nil {
		charge = money(*c.cents)
	}
	return fmt.Sprintf("%d,%s,%s,%s,%s,%s,%s,%s\n",
		c.id, c.who, c.ts.Format(time.RFC3339), c.kind, n, charge, strconv.FormatFloat(c.rate, 'f', -1, 64), c.tag)
}

func money(cents int64) string { return big.NewRat(cents, 100).FloatString(2) }

// model is an aggregate by who, of calls whose charges have been doubled.
type model struct {
	timed, windowed, emitsLate, manual bool

	open            map[modelKey][]call // in the order of batch, file and line
	closed, horizon time.Time
	rows, late      []string
	overflows       int
}

type modelKey struct {
	who  string
	end  time.Time
	late bool
}

const modelGrace = 30 * time.Minute

// add reports whether the call counts.
func (m *model) add(c call) bool {
	key := modelKey{who: c.who}
	if m.windowed {
		key.end = c.ts.Truncate(time.Hour).Add(time.Hour)
		key.late = !key.end.After(m.closed)
	}
	if horizon := c.ts.Add(-modelGrace); !m.manual && horizon.After(m.horizon) {
		m.horizon = horizon
	}
	if key.late && !m.emitsLate {
		m.late = append(m.late, c.origin)
		return false
	}
	m.open[key] = append(m.open[key], c)
	return true
}

// endBatch closes what is due, and the windows that end by a time.
func (m *model) endBatch(through time.Time) {
	m.closed = slices.MaxFunc([]time.Time{m.closed, m.horizon, through}, time.Time.Compare)
	for key, calls := range m.open {
		if !key.end.After(m.closed) {
			m.emit(key, calls)
			delete(m.open, key)
		}
	}
}

func (m *model) emit(key modelKey, calls []call) {
	if m.timed {
		slices.SortStableFunc(calls, func(a, b call) int { return a.ts.Compare(b.ts) })
	}
	var n big.Int
	var rate big.Rat
	var ns, cents int64
	var charges []int64
	var tags []string
	distinct := map[string]bool{}
	for _, c := range calls {
		rate.Add(&rate, new(big.Rat).SetFloat64(c.rate))
		if c.n != nil {
			ns++
			n.Add(&n, big.NewInt(*c.n))
		}
		if c.cents != nil {
			cents += 2 * *c.cents
			charges = append(charges, 2**c.cents)
		}
		if c.tag != "" {
			tags = append(tags, c.tag)
			distinct[c.tag] = true
		}
	}
	if !n.IsInt64() {
		m.overflows++
		return
	}
	var sum, charge, mean, least, median, most, first, last string
	if ns > 0 {
		sum = n.String()
	}
	if count := len(charges); count > 0 {
		slices.Sort(charges)
		charge, least, median = money(cents), money(charges[0]), money(charges[(count-1)/2])
		mean = cutAfter19(big.NewRat(cents, 100*int64(count)))
	}
	if len(tags) > 0 {
		most, first, last = slices.Max(slices.Collect(maps.Keys(distinct))), tags[0], tags[len(tags)-1]
	}
	row, why := []string{key.who}, "batch"
	if m.windowed {
		row, why = append(row, key.end.Add(-time.Hour).Format(time.RFC3339), key.end.Format(time.RFC3339)), "window"
	}
	if key.late {
		why = "late"
	}
	rounded, _ := rate.Float64()
	row = append(row, fmt.Sprint(len(calls)), fmt.Sprint(ns), sum, charge, mean,
		strconv.FormatFloat(rounded, 'f', -1, 64), least, most, first)
	if !m.emitsLate {
		row = append(row, last)
	}
	m.rows = append(m.rows, strings.Join(append(row, fmt.Sprint(len(distinct)), median, why), ","))
}

func cutAfter19(r *big.Rat) string {
	scale := new(big.Int).Exp(big.NewInt(10), big.NewInt(19), nil)
	digits := new(big.Int).Quo(new(big.Int).Mul(r.Num(), scale), r.Denom())
	text := new(big.Rat).SetFrac(digits, scale).FloatString(19)
	return strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
}
