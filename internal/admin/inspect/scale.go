package inspect

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/storage/table"
)

// Scale is where the time went in a batch, and what would make one like it quicker.
type Scale struct {
	Recent []TimedBatch `json:"recent" jsonschema:"the latest 20 that have records"`
	Batch  TimedBatch   `json:"batch,omitzero" jsonschema:"the one asked for, or else the slowest of those"`

	Checking float64 `json:"checking" jsonschema:"seconds that the collector took over new files, before the batch"`
	Reading  float64 `json:"reading" jsonschema:"seconds that it took to read them, while the stages ran"`
	Readers  int     `json:"readers" jsonschema:"the workers that shared the reading"`

	Stages  []string     `json:"stages"`
	Workers []WorkerTime `json:"workers"`
	Advice  Advice       `json:"advice,omitzero"`
}

// TimedBatch is a batch and how long it took, from the look at its files to its last output.
type TimedBatch struct {
	Batch   uint64    `json:"batch"`
	Began   time.Time `json:"began"`
	Records int64     `json:"records"`
	Seconds float64   `json:"seconds"`
}

// WorkerTime is a worker's part in a batch.
type WorkerTime struct {
	Name       string      `json:"name"`
	Cores      int         `json:"cores"`
	Partitions int         `json:"partitions"`
	Busy       float64     `json:"busy" jsonschema:"the share of its cores' time that stages had, from 0 to 1"`
	Stages     []StageTime `json:"stages"`
}

// StageTime is seconds, added up over a worker's partitions.
type StageTime struct {
	Working    float64 `json:"working" jsonschema:"on a core"`
	Queued     float64 `json:"queued" jsonschema:"for a core"`
	Committing float64 `json:"committing"`
	Publishing float64 `json:"publishing"`
}

// Advice says whether more workers would help.
type Advice struct {
	Helps string `json:"helps" jsonschema:"yes, no or unclear"`
	Why   string `json:"why"`
}

const timedBatches = 20

// Scale takes a batch's number, or 0. shared means that the log can have more workers.
func (r *Reader) Scale(number uint64, shared bool) (Scale, error) {
	const mostRead = 10 * timedBatches
	s := Scale{Recent: []TimedBatch{}, Stages: []string{}, Workers: []WorkerTime{}}
	var shown *catalog.Batch
	read := 0
	err := r.Catalog.EachBatch(0, math.MaxUint64, true, func(b *catalog.Batch) error {
		read++
		if len(s.Recent) == timedBatches || read > mostRead {
			return table.ErrStop
		}
		if isTimed(b) && b.AsPublished().Counts.Read > 0 {
			s.Recent = append(s.Recent, timedBatch(b))
			if shown == nil || timedBatch(b).Seconds > timedBatch(shown).Seconds {
				shown = b
			}
		}
		return nil
	})
	if err == nil && number > 0 {
		shown, err = r.Catalog.LoadBatch(number)
		if err == nil && (shown == nil || !isTimed(shown)) {
			err = notFound("batch %d has no timing: it is not finished, is a correction, or is too old", number)
		}
	}
	if shown != nil && err == nil {
		r.describeTiming(&s, shown, shared)
	}
	return s, err
}

func isTimed(b *catalog.Batch) bool {
	return b.Waiting == 0 && b.Timing != nil && len(b.Timing.Workers) > 0
}

// running is how long the batch was under way. Partitions may take it up late, as when they are busy with the last.
func running(t *catalog.Timing) time.Duration { return max(t.Running, t.Reading, time.Microsecond) }

func timedBatch(b *catalog.Batch) TimedBatch {
	took := b.Timing.Checking + running(b.Timing)
	return TimedBatch{b.Number, b.Begin.Clock, b.AsPublished().Counts.Read, took.Seconds()}
}

func (r *Reader) describeTiming(s *Scale, b *catalog.Batch, shared bool) {
	t := b.Timing
	s.Batch, s.Checking, s.Reading, s.Readers = timedBatch(b), t.Checking.Seconds(), t.Reading.Seconds(), t.Readers
	for i := range t.Workers[0].Stages {
		name := fmt.Sprint("stage ", i+1)
		if b.AsPublished().Workflow == r.Plan.Stored.Hash {
			name = r.Plan.DescribeStage(i)
		}
		s.Stages = append(s.Stages, name)
	}
	for _, w := range t.Workers {
		shown := WorkerTime{Name: w.Name, Cores: w.Cores, Partitions: w.Partitions}
		for _, stage := range w.Stages {
			shown.Stages = append(shown.Stages, StageTime{
				stage.Working.Seconds(), stage.Queued.Seconds(), stage.Committing.Seconds(), stage.Publishing.Seconds(),
			})
			shown.Busy = min(1, shown.Busy+stage.Working.Seconds()/running(t).Seconds()/float64(max(1, w.Cores)))
		}
		s.Workers = append(s.Workers, shown)
	}
	slices.SortFunc(s.Workers, func(a, b WorkerTime) int { return strings.Compare(a.Name, b.Name) })
	s.Advice = advise(t, shared)
}

// advise goes by what took the greatest share of a batch's time.
func advise(t *catalog.Timing, shared bool) Advice {
	const shortBatch = time.Second
	whole := t.Checking + running(t)
	share := func(d time.Duration) string { return fmt.Sprintf("%.0f%%", 100*min(1, d.Seconds()/whole.Seconds())) }
	var all frame.StageTime
	var partitions int
	var working time.Duration // of the busiest worker, for each core that it can use
	for _, w := range t.Workers {
		var own frame.StageTime
		for _, stage := range w.Stages {
			own.Add(stage)
		}
		all.Add(own)
		partitions += w.Partitions
		working = max(working, own.Working/time.Duration(max(1, min(w.Cores, w.Partitions))))
	}
	n := time.Duration(partitions)
	committing, publishing, reading := all.Committing/n, all.Publishing/n, t.Checking+t.Reading
	isHot := partitions > 1 && t.BusiestWork > whole/2 && t.BusiestWork > 2*(all.Working-t.BusiestWork)/(n-1)
	lacksCores := slices.ContainsFunc(t.Workers, func(w catalog.WorkerTime) bool { return w.Partitions > w.Cores })
	more := "More workers would share that."
	if !shared {
		more = "More cores would share that, or workers on Kafka."
	}

	// The reading waits for partitions that are behind, so it is the limit only if they are not.
	switch {
	case whole < shortBatch:
		return Advice{"no", "The batch took under a second, much of which any batch costs."}
	case isHot:
		return Advice{"no", fmt.Sprintf("Partition %d worked for %s of the batch, far longer than the others, and "+
			"one partition runs on one core. Look for a hot key.", t.Busiest, share(t.BusiestWork))}
	case working >= whole/2 && !lacksCores:
		return Advice{"no", fmt.Sprintf("The stages took %s of the batch, and each partition has a core already. "+
			"Make more partitions with `weir rescale`, and then add workers.", share(working))}
	case working >= whole/2:
		return Advice{"yes", fmt.Sprintf("The stages kept a worker's cores busy for %s of the batch. %s",
			share(working), more)}
	case publishing >= whole/2:
		return Advice{"no", fmt.Sprintf("Partitions waited for the destination for %s of the batch.",
			share(publishing))}
	case reading >= whole/2 && (t.Readers > 0 || !shared):
		return Advice{"yes", fmt.Sprintf("Reading the input took %s of the batch. %s", share(reading), more)}
	case reading >= whole/2:
		return Advice{"no", fmt.Sprintf("The collector read the input by itself, for %s of the batch. Workers share "+
			"that only if it is large, and they can reach it too.", share(reading))}
	case committing >= whole/2:
		return Advice{"no", fmt.Sprintf("Partitions waited for the log for %s of the batch. "+
			"Look at its disks, and at any brokers' network.", share(committing))}
	}
	return Advice{"unclear", fmt.Sprintf("No one thing took half of the batch: the stages took %s, reading %s, "+
		"and the log %s. Workers share the first two.", share(working), share(reading), share(committing))}
}
