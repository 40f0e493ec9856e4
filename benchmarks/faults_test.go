package main

import (
	"slices"
	"testing"
)

func TestEveryTwentyFaultsHoldEachKind(t *testing.T) {
	for _, kinds := range [][]*faultKind{workflowFaults, queueFaultsOnKafka, queueFaultsOnPostgres} {
		for deck := range slices.Chunk(deal(kinds, 100, 1), 20) {
			for _, kind := range kinds {
				if !slices.Contains(deck, kind) {
					t.Errorf("twenty faults lack %q", kind.name)
				}
			}
		}
	}
	dealt := deal(workflowFaults, 100, 1)
	if !slices.Equal(dealt, deal(workflowFaults, 100, 1)) || slices.Equal(dealt, deal(workflowFaults, 100, 2)) {
		t.Error("the order does not follow the seed")
	}
}
