package plans

import (
	"cmp"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"
)

// model is each step as its documentation reads, one record at a time. Prices are in cents.
type model struct {
	*scenario
	ids, skus map[string]bool
	balances  map[string]int
	windowed  []event // what the branch with windows has accepted
	closed    time.Time
	rows      map[string][]string // by branch
	rejects   map[string]int
}

func newModel(s *scenario) *model {
	return &model{
		scenario: s, ids: map[string]bool{}, skus: map[string]bool{}, balances: map[string]int{},
		rows: map[string][]string{}, rejects: map[string]int{},
	}
}

func (m *model) write(branch string, cells ...any) {
	m.rows[branch] = append(m.rows[branch], strings.ReplaceAll(strings.TrimSpace(fmt.Sprintln(cells...)), " ", ","))
}

func (m *model) take(batch []event) {
	var fresh []event
	for _, e := range batch {
		if !m.ids[e.id] {
			m.ids[e.id] = true
			fresh = append(fresh, e)
		}
	}
	for _, e := range fresh {
		m.lookUp(e)
		m.explode(e)
		if e.n < 0 {
			m.rejects["tiers"]++
		} else {
			m.write("tiers", e.id, money(m.price(e.n)))
		}
		if _, end := m.window(e.who, e.at); end.After(m.closed) {
			m.windowed = append(m.windowed, e)
		} else {
			m.rejects["windows"]++
		}
	}
	slices.SortStableFunc(fresh, func(a, b event) int { return a.at.Compare(b.at) })
	for _, e := range fresh {
		if e.n < 0 {
			continue
		}
		start, _ := m.window(e.who, e.at)
		key := fmt.Sprint(e.who, start)
		before := m.balances[key]
		m.balances[key] += e.n
		m.write("balance", e.id, before, before+e.n, money(m.price(before+e.n)-m.price(before)))
	}
}

func (m *model) lookUp(e event) {
	var found *rate
	for i, r := range m.rates {
		holds := r.who == e.who && !e.at.Before(r.from) && (!m.ratesEnd || e.at.Before(r.to))
		if holds && (found == nil || r.from.After(found.from)) {
			found = &m.rates[i]
		}
	}
	if found == nil {
		m.rejects["range"]++
	} else {
		m.write("range", e.id, found.rate)
	}
}

func (m *model) explode(e event) {
	for i, sku := range e.skus {
		if key := fmt.Sprint(e.who, "/", sku); !m.skus[key] {
			m.skus[key] = true
			m.write("explode", e.id, sku, i)
		}
	}
}

// price goes unit by unit.
func (m *model) price(quantity int) (cents int) {
	tierOf := func(unit int) int {
		return slices.IndexFunc(m.tiers, func(t tier) bool { return t.upTo == 0 || unit <= t.upTo })
	}
	entered := map[int]bool{}
	for unit := 1; unit <= quantity; unit++ {
		i := tierOf(unit)
		if m.mode == "volume" {
			i = tierOf(quantity)
		}
		cents += m.tiers[i].price
		if !entered[i] {
			entered[i] = true
			cents += m.tiers[i].flat
		}
	}
	return cents
}

// window tries each period in turn, from long before the anchor.
func (m *model) window(who int, at time.Time) (start, end time.Time) {
	anchor := m.anchors[who]
	nth := func(n int) time.Time {
		if m.days > 0 {
			return anchor.AddDate(0, 0, n*m.days)
		}
		first := time.Date(anchor.Year(), anchor.Month()+time.Month(n), 1, 0, 0, 0, 0, m.zone)
		return first.AddDate(0, 0, min(anchor.Day(), first.AddDate(0, 1, -1).Day())-1)
	}
	n := -50
	for !nth(n + 1).After(at) {
		n++
	}
	return nth(n), nth(n + 1)
}

// closeThrough writes a row for each window that ends by a time and has a record, or begins with a level.
func (m *model) closeThrough(through time.Time) {
	slices.SortStableFunc(m.windowed, func(a, b event) int { return a.at.Compare(b.at) })
	for who := range m.anchors {
		level := 0
		for start, end := m.window(who, firstTime); !end.After(through); start, end = m.window(who, end) {
			var values []int
			area, from, carried := int64(0), start, level
			for _, e := range m.windowed {
				if e.who == who && !e.at.Before(start) && e.at.Before(end) {
					area += int64(level) * int64(e.at.Sub(from).Seconds())
					level, from = e.level, e.at
					values = append(values, e.n)
				}
			}
			area += int64(level) * int64(end.Sub(from).Seconds())
			if end.After(m.closed) && (values != nil || carried != 0) {
				mean := big.NewRat(area, int64(end.Sub(start).Seconds()))
				m.write("windows", who, stamp(start), stamp(end), m.percentile(values), mean.FloatString(6))
			}
		}
	}
	m.closed = through
}

func (m *model) percentile(values []int) string {
	slices.SortFunc(values, cmp.Compare)
	for i, v := range values {
		if 100*(i+1) >= m.percent*len(values) {
			return fmt.Sprint(v)
		}
	}
	return ""
}

func money(cents int) string { return big.NewRat(int64(cents), 100).FloatString(2) }

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
