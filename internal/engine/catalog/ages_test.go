package catalog

import (
	"math/rand/v2"
	"testing"
)

func TestPeriodsCoverEveryTimeNotedInBoundedSpace(t *testing.T) {
	const year, stray = 365 * 24 * 60 * 60, 50 * 365 * 24 * 60 * 60
	r := rand.New(rand.NewPCG(1, 1))
	var periods Periods
	noted := []int64{stray}
	for range 2000 {
		noted = append(noted, r.Int64N(year))
	}
	for _, second := range noted {
		periods.Note(second)
	}
	for _, second := range noted {
		if !periods.Cover(second) {
			t.Fatalf("%d is not covered", second)
		}
	}
	if len(periods) > maxPeriods || periods.Cover(-1) || periods.Cover(year) || periods.Cover(stray-1) {
		t.Errorf("the periods are %v", periods)
	}
}
