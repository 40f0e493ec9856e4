package worker

import (
	"time"

	"example.com/weir/internal/engine/frame"
)

// startTiming follows the Begin of a batch. One that is run again is not timed.
func (t *task) startTiming() {
	t.turn.spent = frame.StageTime{}
	if t.Node != "" && !t.isRerun() {
		stages := make([]frame.StageTime, len(t.Plan.Stages))
		t.checkpoint.Report.Timing = &frame.Timing{Began: time.Now(), Stages: stages}
	}
}

// noteTime moves what the turn has measured to a stage.
func (t *task) noteTime(stage int) {
	if timing := t.checkpoint.Report.Timing; timing != nil {
		timing.Stages[stage].Add(t.turn.spent)
	}
	t.turn.spent = frame.StageTime{}
}

// endTiming comes before the report is sent. A partition that has changed hands counts for its last worker.
func (t *task) endTiming() {
	t.noteTime(len(t.Plan.Stages) - 1)
	if timing := t.checkpoint.Report.Timing; timing != nil {
		timing.Worker, timing.Cores, timing.Took = t.Node, cap(t.Budget.cores), max(0, time.Since(timing.Began))
	}
}

// timed returns what adds the time from now until it is called.
func timed(sum *time.Duration) (stop func()) {
	began := time.Now()
	return func() { *sum += time.Since(began) }
}
