package main

import (
	"slices"
	"testing"
)

func TestEveryTwentyFaultsHoldEachKind(t *testing.T) {
	dealt := deal(100, 1)
	for deck := range slices.Chunk(dealt, 20) {
		for _, kind := range faultKinds {
			if !slices.Contains(deck, kind) {
				t.Errorf("twenty faults lack %q", kind.name)
			}
		}
	}
	if !slices.Equal(dealt, deal(100, 1)) || slices.Equal(dealt, deal(100, 2)) {
		t.Error("the order does not follow the seed")
	}
}
