package main

import "testing"

func TestOnlyGrowthFailsToLevelOff(t *testing.T) {
	var level, growing gauges
	for day := range int64(90) {
		level.add("a sawtooth", (min(day, 7)+day%4)*1e6)
		growing.add("a leak", (50+day)*1e6)
	}
	if err := level.checkLevel(); err != nil {
		t.Error(err)
	}
	if growing.checkLevel() == nil {
		t.Error("a leak counts as level")
	}
}
