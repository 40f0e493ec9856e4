package catalog

import (
	"slices"
	"time"

	"example.com/weir/internal/engine/frame"
)

// Timing is where a batch's time went. No result depends on it.
type Timing struct {
	// The collector checks new files before the batch begins, and then reads them, perhaps through Readers.
	Checking time.Duration `json:"checking,omitempty"`
	Reading  time.Duration `json:"reading,omitempty"`
	Readers  int           `json:"readers,omitempty"`

	// Running is how long the last partition to finish had the batch, which includes the Reading.
	Running time.Duration `json:"running,omitempty"`
	Workers []WorkerTime  `json:"workers,omitempty"`

	// Busiest is the partition that has worked longest, and BusiestWork for how long.
	Busiest     int           `json:"busiest,omitempty"`
	BusiestWork time.Duration `json:"busiest_work,omitempty"`
}

// WorkerTime adds up the times of a worker's partitions.
type WorkerTime struct {
	Name       string            `json:"name"`
	Cores      int               `json:"cores"`
	Partitions int               `json:"partitions"`
	Stages     []frame.StageTime `json:"stages"`
}

// add takes a partition's timing. Either may be nil.
func (t *Timing) add(partition int, p *frame.Timing) {
	if t == nil || p == nil {
		return
	}
	at := slices.IndexFunc(t.Workers, func(w WorkerTime) bool { return w.Name == p.Worker })
	if at < 0 {
		at = len(t.Workers)
		t.Workers = append(t.Workers, WorkerTime{p.Worker, p.Cores, 0, make([]frame.StageTime, len(p.Stages))})
	}
	w := &t.Workers[at]
	w.Partitions++
	var work time.Duration
	for i, stage := range p.Stages {
		w.Stages[i].Add(stage)
		work += stage.Working
	}
	t.Running = max(t.Running, p.Took)
	if work > t.BusiestWork {
		t.Busiest, t.BusiestWork = partition, work
	}
}
