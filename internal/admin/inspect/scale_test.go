package inspect

import (
	"testing"
	"time"

	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/testkit"
)

func TestAdviceGoesByWhatTookMostOfTheBatch(t *testing.T) {
	const s = time.Second
	for _, c := range []struct {
		partitions, readers int
		busiest, reading    time.Duration
		all                 frame.StageTime
		helps, why          string
	}{
		{8, 0, 2 * s, 9 * s, frame.StageTime{Working: 16 * s}, "yes", "busy for 80%"},
		{2, 0, 8 * s, 9 * s, frame.StageTime{Working: 16 * s}, "no", "weir rescale"},
		{8, 0, 9 * s, 1 * s, frame.StageTime{Working: 12 * s}, "no", "hot key"},
		{8, 2, s / 4, 9 * s, frame.StageTime{Working: 2 * s}, "yes", "Reading the input took 90%"},
		{8, 0, s / 4, 9 * s, frame.StageTime{Working: 2 * s}, "no", "by itself"},
		{8, 2, s / 4, 9 * s, frame.StageTime{Working: 2 * s, Publishing: 56 * s}, "no", "the destination for 70%"},
		{8, 2, s / 4, 1 * s, frame.StageTime{Working: 2 * s, Committing: 48 * s}, "no", "the log for 60%"},
		{8, 2, s / 4, 3 * s, frame.StageTime{Working: 6 * s, Committing: 24 * s}, "unclear", "the stages took 30%"},
	} {
		got := advise(&catalog.Timing{
			Reading: c.reading, Readers: c.readers, Running: 10 * s, BusiestWork: c.busiest,
			Workers: []catalog.WorkerTime{{Cores: 2, Partitions: c.partitions, Stages: []frame.StageTime{c.all}}},
		}, true)
		testkit.Equal(t, got.Why, got.Helps, c.helps)
		testkit.MustContain(t, got.Why, c.why)
	}
}
