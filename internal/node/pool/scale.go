// Package pool starts and stops local workers to match a desired count.
package pool

import (
	"context"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"
)

const (
	interval = 250 * time.Millisecond
	// Workers are added at once, and removed only after they have been too many
	// for this long, so that a gap between two batches moves no partition.
	coolDown = 10 * time.Second
	// A worker that fails this often within a minute will not do better.
	maxFailures = 5
	// Long enough, over those tries, for an earlier process to let go of the data folder.
	restartPause = 2 * time.Second
)

// Pool is a number of workers that follows a figure.
type Pool struct {
	Min, Max int
	Desired  func() int
	// Work runs the worker with that number, from 0, until ctx ends.
	Work   func(ctx context.Context, number int) error
	Logger *zap.Logger
}

type exit struct {
	number int
	err    error
}

// Run keeps the pool until ctx ends, and then waits for the workers to stop. The
// highest numbers go first and come back last, so the warm caches are reused.
func (p Pool) Run(ctx context.Context) error {
	running := map[int]context.CancelFunc{}
	exits := make(chan exit)
	defer func() {
		for _, stop := range running {
			stop()
		}
		for range running {
			<-exits
		}
	}()
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for count, neededAt := 0, time.Now(); ; {
		desired := min(max(p.Desired(), p.Min), p.Max)
		if desired >= count || time.Since(neededAt) >= coolDown {
			if desired != count {
				p.Logger.Info("scaling", zap.Int("from", count), zap.Int("to", desired))
			}
			count, neededAt = desired, time.Now()
		}
		for number := range p.Max {
			if stop := running[number]; stop != nil && number >= count {
				stop()
			} else if stop == nil && number < count {
				workerCtx, stop := context.WithCancel(ctx)
				running[number] = stop
				go func() {
					err := p.keep(workerCtx, number)
					stop()
					exits <- exit{number, err}
				}()
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		case e := <-exits:
			delete(running, e.number)
			if e.err != nil {
				return e.err
			}
		}
	}
}

// keep runs one worker until ctx ends, and again whenever it stops by itself.
func (p Pool) keep(ctx context.Context, number int) error {
	var failures []time.Time
	for ctx.Err() == nil {
		err := p.Work(ctx, number)
		if ctx.Err() != nil {
			return nil //nolint:nilerr // it was told to stop
		}
		if err != nil {
			failures = slices.DeleteFunc(append(failures, time.Now()), func(at time.Time) bool {
				return time.Since(at) > time.Minute
			})
		}
		if len(failures) == maxFailures {
			return fmt.Errorf("worker %d keeps failing, for the reason that it gives above: %w", number+1, err)
		}
		p.Logger.Warn("starting a worker again", zap.Int("worker", number+1), zap.Error(err))
		select {
		case <-time.After(restartPause):
		case <-ctx.Done():
		}
	}
	return nil
}
