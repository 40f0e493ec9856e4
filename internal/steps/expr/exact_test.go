package expr_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"example.com/weir/internal/record"
)

// The answer is worked out in whole numbers: seconds * cents / 60, rounded half up.
func TestRoundingIsExactWhereverTheDivisionStands(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	ties := 0
	for range 500 {
		seconds := 10 * random.IntN(100)
		cents := random.IntN(100)
		if seconds%60 != 0 && seconds*cents%60 == 30 {
			ties++
		}
		nearest, below := (seconds*cents+30)/60, seconds*cents/60
		row := []field{{"s", record.Int, fmt.Sprint(seconds)}, {"rate", record.Decimal, fmt.Sprintf("0.%02d", cents)}}
		for text, want := range map[string]int{
			"round(s / 60 * rate, 2)":                      nearest,
			"round(rate / 60 * s, 2)":                      nearest,
			"round(s / 180 * rate + s * rate / 90, 2)":     nearest,
			"round(max(s / 60, 0) * rate, 2)":              nearest,
			"round((s < 0 ? 0 : (s / 60) ?? 1) * rate, 2)": nearest,
			"round(abs(-(s / 60)) * rate, 2)":              nearest,
			"floor(s / 60 * rate, 2)":                      below,
			"-ceil(0 - s / 60 * rate, 2)":                  below,
		} {
			got, err := compile(t, text, row).Evaluator()(rowOf(t, row))
			if err != nil || got.String() != fmt.Sprintf("%d.%02d", want/100, want%100) {
				t.Fatalf("%s with %v: got %s, want %d cents; %v", text, row, got, want, err)
			}
		}
	}
	if ties < 10 {
		t.Fatalf("only %d cases lie on a half", ties)
	}
}
