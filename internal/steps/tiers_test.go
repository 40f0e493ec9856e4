package steps

import (
	"math"
	"math/rand/v2"
	"testing"

	"example.com/weir/internal/record"
)

func TestTiersInIntsEqualThoseInDecimals(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	number := func(most int64) record.Value {
		if r.IntN(20) == 0 {
			most = math.MaxInt64
		}
		return record.Value{Type: record.Decimal, N: r.Int64N(most) - 1, Scale: uint8(r.IntN(1 + r.IntN(20)*r.IntN(2)*r.IntN(2)))}
	}
	priced := 0
	for range 30_000 {
		var tiers []record.Value
		for upTo := int64(0); len(tiers) == 0 || r.IntN(3) > 0; {
			upTo += r.Int64N(20) + int64(min(1, len(tiers)))
			tiers = append(tiers, record.Value{Type: record.Decimal, N: upTo}, number(500), number(500))
			if r.IntN(2) == 0 {
				tiers[len(tiers)-1-r.IntN(2)] = record.Value{}
			}
		}
		if r.IntN(4) > 0 {
			tiers[len(tiers)-TierParts] = record.Value{}
		}
		step, row := Tiers{Quantity: 0, From: []int{-1, 1}[r.IntN(2)], Amount: 2, Volume: r.IntN(2) == 0}, []record.Value{number(40), number(40), {}}
		if !step.priceInInts(tiers, row) {
			continue
		}
		priced++
		amount, err := step.price(tiers, row)
		want := record.DecimalValue(amount)
		if want = want.Padded(places(tiers, &row[0])); err != nil || want.String() != row[2].String() {
			t.Fatalf("%+v of %v in %v is %v, want %v, %v", step, row[:2], tiers, row[2], want, err)
		}
	}
	if priced < 10_000 {
		t.Errorf("only %d were priced in ints", priced)
	}
}
