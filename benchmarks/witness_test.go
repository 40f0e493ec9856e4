package main

import "testing"

func TestTheWitnessNoticesJobsOutOfOrder(t *testing.T) {
	const first, second = 1, 1 + witnessKeys
	for name, c := range map[string]struct {
		attempts [][2]int
		wrong    bool
	}{
		"a repeat in its turn":   {[][2]int{{first, 1}, {first, 2}, {second, 1}}, false},
		"a replaced attempt":     {[][2]int{{first, 2}, {second, 1}, {first, 1}}, false},
		"a job that overtakes":   {[][2]int{{second, 1}}, true},
		"a repeat past its turn": {[][2]int{{first, 1}, {second, 1}, {first, 2}}, true},
	} {
		w := newWitness(nil)
		wrong := false
		for _, a := range c.attempts {
			wrong = w.see(a[0], a[1]) != nil || wrong
		}
		if wrong != c.wrong {
			t.Errorf("%s: counted as wrong is %v", name, wrong)
		}
	}
}
