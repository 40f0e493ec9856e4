package service

import (
	"testing"

	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/testkit"
)

func TestNoJobStartsUntilEveryPartitionHasSeenTheEndOfAHold(t *testing.T) {
	held := true
	pool := threadPool{free: 1, open: true, held: func() bool { return held }}
	quick, slow := &runner{}, &runner{}
	var first machine.Position
	pool.claim(quick, 0, first, true)
	pool.claim(slow, 0, first, true)

	held = false
	testkit.Equal(t, "started before the other's offer", pool.claim(quick, 1, first, false), 0)
	pool.claim(slow, 0, first, true) // from a round that began in the hold
	testkit.Equal(t, "granted after a stale offer", quick.offer.granted, 0)
	pool.claim(slow, 0, first, false)
	testkit.Equal(t, "started after a fresh one", pool.claim(quick, 1, first, false), 1)
}
