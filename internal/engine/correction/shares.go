package correction

import (
	"cmp"
	"slices"
	"time"

	"github.com/quagmt/udecimal"

	"example.com/weir/aggregate"
	"example.com/weir/internal/record"
	"example.com/weir/internal/record/registry"
	"example.com/weir/internal/steps/lookup"
)

// This file works out what each record has added to an aggregate's values.

// call is one of those values.
type call struct {
	aggregate.Call
	sensitive, hidden bool
}

func (c call) addsUp() bool {
	return slices.Contains([]string{"sum", "count", "count_distinct", "delta", "time_weighted"}, c.Function)
}

// share is a record's part in a row. One with no batch stands for what no record in history accounts for.
type share struct {
	spot
	note   string
	values []record.Value // by call: what it has added, or else offered
	used   []lookup.Row
}

var one = record.Value{Type: record.Int, N: 1}

// argumentsOf returns what a row gives to some values. It is the row of another aggregate, unless that is nil.
func argumentsOf(calls []aggregate.Call, row []record.Value, of *made) map[string]argument {
	arguments := map[string]argument{}
	for _, c := range calls {
		a := argument{one, -1}
		switch {
		case c.Field >= 0 && registry.Functions.Get(c.Function) == nil: // whose field is a state
			a.Value, a.Text = row[c.Field], slices.Clone(row[c.Field].Text)
		case c.Function != "count":
			continue
		}
		if of != nil && c.Field >= of.firstValue && c.Field < of.firstValue+len(of.calls) {
			a.of = c.Field - of.firstValue
		}
		arguments[c.Name] = a
	}
	return arguments
}

// shares returns the records behind an entry, with their parts in its own row if it is one.
func (e *entry) shares() []share {
	if e.made == nil && e.Line == 0 && e.Part == 0 && e.File == 0 {
		return []share{{note: "a row that was repaired, or was rejected before history begins", used: e.used}}
	}
	if e.made == nil {
		return []share{{spot: e.spot, used: e.used}}
	}
	all := e.made.shares()
	for i := range all {
		all[i].used = slices.Concat(all[i].used, e.used)
	}
	return all
}

func (m *made) shares() (all []share) {
	parts := make([][]record.Value, len(m.entries))
	for i := range parts {
		parts[i] = make([]record.Value, len(m.calls))
	}
	rest := make([]record.Value, len(m.calls))
	for n := range m.calls {
		rest[n] = m.divide(n, parts)
	}

	if m.level != nil && (len(m.entries) == 0 || m.entries[0].at.After(m.start)) {
		all = m.spread(m.level, rest)
		for i := range all {
			all[i].note = "the level that the window began with"
		}
	} else if slices.ContainsFunc(rest, func(v record.Value) bool { return v.Type != record.Null }) {
		all = []share{{note: "records from before history begins", values: rest}}
	}
	for i, e := range m.entries {
		all = append(all, m.spread(e, parts[i])...)
	}
	return all
}

// spread hands an entry's part on to the records behind it. A sum of what they have added to is theirs as they have
// added. Anything else is of their row as a whole, and goes to the last of them.
func (m *made) spread(e *entry, part []record.Value) []share {
	behind := e.shares()
	if len(behind) == 0 {
		behind = []share{{note: "records from before history begins", values: make([]record.Value, len(e.made.calls))}}
	}
	for i := range behind {
		own := make([]record.Value, len(m.calls))
		for n, c := range m.calls {
			a, given := e.arguments[c.Name]
			if given && c.Function == "sum" && a.of >= 0 && e.made.calls[a.of].addsUp() {
				own[n] = behind[i].values[a.of]
			} else if i == len(behind)-1 {
				own[n] = part[n]
			}
		}
		behind[i].values = own
	}
	return behind
}

// divide gives each entry its part in one value. It returns what is left for earlier records, or else a null.
func (m *made) divide(n int, parts [][]record.Value) (rest record.Value) {
	c, whole := m.calls[n], &m.values[n]
	var given []int // the entries that have an argument
	for i, e := range m.entries {
		parts[i][n] = e.arguments[c.Name].Value
		if parts[i][n].Type != record.Null {
			given = append(given, i)
		}
	}
	part := func(k int) *record.Value { return &parts[given[k]][n] }
	owner := -1 // of what is left, among given
	switch c.Function {
	case "count":
		for k := range given {
			*part(k) = one
		}
	case "count_distinct":
		seen := map[string]bool{}
		for k := range given {
			key := string(record.PackKey([]record.Value{*part(k)}))
			*part(k) = one
			if seen[key] {
				part(k).N = 0
			}
			seen[key] = true
		}
	case "delta": // whose first reading has grown from what earlier rows have billed
		slices.SortStableFunc(given, func(a, b int) int {
			return cmp.Or(m.entries[a].at.Compare(m.entries[b].at), record.Compare(&parts[a][n], &parts[b][n]))
		})
		for k := len(given) - 1; k > 0; k-- {
			*part(k) = amountLike(whole, c.Growth(*part(k - 1), *part(k)))
		}
		if len(given) > 0 {
			owner, *part(0) = 0, amountLike(whole, udecimal.Zero)
		}
	case "time_weighted":
		for k, i := range given {
			until := m.end
			if k+1 < len(given) {
				until = m.entries[given[k+1]].at
			}
			area := part(k).Decimal().Mul(nanoseconds(m.entries[i].at, until))
			*part(k) = amountLike(whole, area.MustDiv(nanoseconds(m.start, m.end)))
		}
		if len(given) > 0 && ((m.level == nil && !m.partial) || !m.entries[0].at.After(m.start)) {
			owner = len(given) - 1 // all that is left is from cutting the quotients
		}
	}
	if !c.addsUp() || !isExact(whole.Type) {
		return rest
	}
	left := whole.Decimal()
	for k := range given {
		left = left.Sub(part(k).Decimal())
	}
	switch {
	case owner >= 0:
		*part(owner) = amountLike(whole, part(owner).Decimal().Add(left))
	case !left.IsZero() && (m.partial || c.Function == "time_weighted"):
		rest = amountLike(whole, left)
	}
	return rest
}

// amountLike returns an amount in the type of a value.
func amountLike(v *record.Value, amount udecimal.Decimal) record.Value {
	value := record.DecimalValue(amount)
	if trimmed := value.Trimmed(); v.Type == record.Int && trimmed.Scale == 0 && len(trimmed.Text) == 0 {
		return record.Value{Type: record.Int, N: trimmed.N}
	} else if value.Scale > v.Scale {
		return trimmed
	}
	return value
}

func nanoseconds(from, to time.Time) udecimal.Decimal {
	return udecimal.MustFromInt64(int64(to.Sub(from)), 0)
}
