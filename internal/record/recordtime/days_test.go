package recordtime

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

var october = time.Date(2026, 10, 1, 12, 0, 0, 0, time.UTC)

func TestOnlyAFewRecordsFarAheadAreOutliers(t *testing.T) {
	const day = 24 * time.Hour
	for _, c := range []struct {
		name  string
		usual int
		ahead []time.Duration
		want  time.Duration
	}{
		{"under 1%", 100, []time.Duration{31 * day}, 0},
		{"1%", 99, []time.Duration{31 * day}, 31 * day},
		{"a day ahead", 200, []time.Duration{day}, day},
		{"more than a day ahead", 200, []time.Duration{day + 1}, 0},
		{"two that are far apart", 200, []time.Duration{3 * day, 31 * day}, 0},
		{"a thin trail", 400, []time.Duration{day, 2 * day, 31 * day}, 2 * day},
	} {
		var days Days
		for range c.usual {
			days.Add(october)
		}
		for _, ahead := range c.ahead {
			days.Add(october.Add(ahead))
		}
		if got := days.Reach().Sub(october); got != c.want {
			t.Errorf("%s: record time moves by %s, want %s", c.name, got, c.want)
		}
	}
}

func TestReachIsTheSameHoweverTimesAreShared(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		hours := []int{5, 24 * 40, 24 * 700}[seed%3]
		start := october.AddDate(-57*int(seed%2), 0, 0) // some lie around 1970
		var times []time.Time
		for range 3000 {
			times = append(times, start.Add(time.Duration(random.IntN(hours))*time.Hour))
		}
		for range random.IntN(60) {
			times = append(times, start.Add(time.Duration(hours+random.IntN(2000))*time.Hour))
		}

		slices.SortFunc(times, time.Time.Compare)
		last := 0
		for ; last < len(times)-1; last++ {
			if 100*(len(times)-1-last) < len(times) && times[last+1].Sub(times[last]) > 24*time.Hour {
				break
			}
		}
		want := times[last]

		random.Shuffle(len(times), func(a, b int) { times[a], times[b] = times[b], times[a] })
		var days Days
		for some := range slices.Chunk(times, 1+random.IntN(2000)) {
			var tally Tally
			for _, at := range some {
				tally.Add(at)
			}
			days.Merge(tally.Days())
		}
		if got := days.Reach(); !got.Equal(want) || len(days) > mostDays {
			t.Errorf("seed %d: %s from %d days, want %s", seed, got, len(days), want)
		}
	}
}
