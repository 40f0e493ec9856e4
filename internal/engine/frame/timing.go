package frame

import "time"

// Timing is where one partition's time went in a batch. No result depends on it.
type Timing struct {
	Worker string `json:"worker"`
	Cores  int    `json:"cores"` // that the worker has for all its partitions

	// Began is when the partition took the batch up, by its worker's clock, and Took how long it then had it.
	Began  time.Time     `json:"began"`
	Took   time.Duration `json:"took,omitempty"`
	Stages []StageTime   `json:"stages"`
}

// StageTime is the time that partitions have spent on one stage. For the rest they waited for records.
type StageTime struct {
	Working    time.Duration `json:"working,omitempty"`    // on a core
	Queued     time.Duration `json:"queued,omitempty"`     // for a core
	Committing time.Duration `json:"committing,omitempty"` // to the log
	Publishing time.Duration `json:"publishing,omitempty"` // to the destinations
}

// Add adds other to t.
func (t *StageTime) Add(other StageTime) {
	t.Working += other.Working
	t.Queued += other.Queued
	t.Committing += other.Committing
	t.Publishing += other.Publishing
}
