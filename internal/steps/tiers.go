package steps

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/quagmt/udecimal"

	"example.com/weir/internal/record"
	"example.com/weir/internal/steps/lookup"
)

// The parts of a tier, in the order that a list of tiers has them.
const (
	tierUpTo = iota
	tierPrice
	tierFlat
	// TierParts is how many there are.
	TierParts
)

// Tiers prices a quantity. With a start, the amount is what the quantity adds to the price of
// the start, so the amounts of a balance's records add up to the price of their total.
type Tiers struct {
	Quantity int
	From     int // the slot of start, or -1
	Amount   int
	Volume   bool
	// Slots has the parts of each tier, with -1 for one that is left out. Lookup, in its place, finds them in a file.
	Slots  []int
	Lookup *Lookup
}

// Step returns the step.
func (t Tiers) Step() Step {
	reads := append([]int{t.Quantity, t.From}, t.Slots...)
	if l := t.Lookup; l != nil {
		reads = slices.Concat(reads, l.Match, []int{l.Text, l.At})
	}
	reads = slices.DeleteFunc(reads, func(slot int) bool { return slot < 0 })
	return Step{Start: t.start, Reads: reads, Writes: []int{t.Amount}}
}

func (t Tiers) start(env *Env) Func {
	read := t.fromRow
	if t.Lookup != nil {
		read = t.fromFile(env.References[t.Lookup.Index])
	}
	var tiers []record.Value
	return func(row []record.Value, o *Outcome) {
		quantity := &row[t.Quantity]
		if quantity.Type == record.Null { // as a product would be
			row[t.Amount] = *quantity
			return
		}
		tiers = read(tiers[:0], row, o)
		if len(tiers) == 0 {
			return
		}
		if t.Lookup != nil {
			t.Lookup.noteUsed(env, row)
		}
		if t.priceInInts(tiers, row) {
			return
		}
		amount, err := t.price(tiers, row)
		if err != nil {
			o.reject(fmt.Errorf("tiers: %w", err))
			return
		}
		value := record.DecimalValue(amount)
		row[t.Amount] = value.Padded(max(value.Scale, places(tiers, quantity)))
	}
}

// places returns how many an amount has, whichever tier it is in, so that a free one is 0.00 beside 1.50.
func places(tiers []record.Value, quantity *record.Value) (most uint8) {
	for tier := range slices.Chunk(tiers, TierParts) {
		most = max(most, quantity.Scale+tier[tierPrice].Scale, tier[tierFlat].Scale)
	}
	return min(most, record.MaxPlaces)
}

// fromRow appends the tiers that the workflow file lists, or rejects the row and returns none.
func (t Tiers) fromRow(tiers, row []record.Value, o *Outcome) []record.Value {
	for _, slot := range t.Slots {
		switch {
		case slot < 0:
			tiers = append(tiers, record.Value{})
		case row[slot].Type == record.Null:
			o.reject(fmt.Errorf("tiers: a part of tier %d has no value", len(tiers)/TierParts+1))
			return nil
		default:
			tiers = append(tiers, row[slot])
		}
	}
	for i := TierParts; i < len(tiers); i += TierParts {
		if err := lookup.CheckTier(tiers[i-TierParts:], tiers[i:]); err != nil {
			o.reject(fmt.Errorf("tiers: %w", err))
			return nil
		}
	}
	return tiers
}

// fromFile returns what is like fromRow, for tiers in a table.
func (t Tiers) fromFile(table *lookup.Table) func(tiers, row []record.Value, o *Outcome) []record.Value {
	l := t.Lookup
	var key, lastKey []byte
	var last []record.Value // the tiers of lastKey, as the records of a balance come key by key
	return func(tiers, row []record.Value, o *Outcome) []record.Value {
		if cause := l.unknownKey(row); cause != 0 {
			l.withoutKey(cause, row[t.Amount:][:1], o)
			return nil
		}
		var at *record.Value
		if l.At >= 0 {
			at = &row[l.At]
		}
		text := l.text(row)
		key = append(record.AppendKey(key[:0], row, l.Match), text...)
		if at == nil && len(last) > 0 && bytes.Equal(key, lastKey) {
			return last
		}
		rows := table.FindRows(key, len(text), at)
		if rows.Len() == 0 {
			l.withoutRow(table, row, o)
		}
		tiers = slices.Grow(tiers, TierParts*rows.Len())[:TierParts*rows.Len()]
		for i := range rows.Len() {
			rows.Read(i, tiers[TierParts*i:])
		}
		key, lastKey, last = lastKey, key, tiers
		return tiers
	}
}

func (t Tiers) price(tiers, row []record.Value) (amount udecimal.Decimal, err error) {
	quantity := row[t.Quantity].Decimal()
	if quantity.IsNeg() {
		return amount, fmt.Errorf("the quantity is %s, and cannot be below 0", quantity)
	}
	if t.From < 0 {
		return t.priceOf(tiers, quantity)
	}
	if row[t.From].Type == record.Null {
		return amount, errors.New("start has no value")
	}
	start := row[t.From].Decimal()
	if start.IsNeg() {
		return amount, fmt.Errorf("start is %s, and cannot be below 0", start)
	}
	whole, err := t.priceOf(tiers, start.Add(quantity))
	earlier, _ := t.priceOf(tiers, start) // which is within the tiers if the whole is
	return whole.Sub(earlier), err
}

// priceOf prices a whole quantity. A tier's flat fee is due once any of the quantity is in it.
func (t Tiers) priceOf(tiers []record.Value, quantity udecimal.Decimal) (amount udecimal.Decimal, _ error) {
	var below udecimal.Decimal
	for tier := range slices.Chunk(tiers, TierParts) {
		top := quantity
		isLast := tier[tierUpTo].Type == record.Null || quantity.Cmp(tier[tierUpTo].Decimal()) <= 0
		if !isLast {
			top = tier[tierUpTo].Decimal()
		}
		if t.Volume {
			amount, below = udecimal.Zero, udecimal.Zero
		}
		// A null is 0 as a decimal.
		amount = amount.Add(top.Sub(below).Mul(tier[tierPrice].Decimal()))
		if top.Cmp(below) > 0 {
			amount = amount.Add(tier[tierFlat].Decimal())
		}
		if isLast {
			return amount, nil
		}
		below = top
	}
	return amount, fmt.Errorf("%s is beyond the last tier, which is up to %s; add a tier with no up_to, and replay",
		quantity, below)
}
