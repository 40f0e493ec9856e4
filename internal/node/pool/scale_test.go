package pool

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
)

// crew is a running Pool whose workers take a second to stop.
type crew struct {
	desired atomic.Int64
	stop    context.CancelFunc
	ended   chan error

	mu      sync.Mutex
	running []int
}

func startCrew(t *testing.T, least, most int, work func(ctx context.Context, number int) error) *crew {
	ctx, stop := context.WithCancel(t.Context())
	c := &crew{stop: stop, ended: make(chan error, 1)}
	pool := Pool{Min: least, Max: most, Logger: zap.NewNop(), Desired: func() int { return int(c.desired.Load()) }}
	pool.Work = func(ctx context.Context, number int) error {
		c.mu.Lock()
		if slices.Contains(c.running, number) {
			t.Errorf("two workers share the number %d", number)
		}
		c.running = append(c.running, number)
		c.mu.Unlock()
		defer func() {
			time.Sleep(time.Second)
			c.mu.Lock()
			defer c.mu.Unlock()
			c.running = slices.DeleteFunc(c.running, func(n int) bool { return n == number })
		}()
		return work(ctx, number)
	}
	go func() { c.ended <- pool.Run(ctx) }()
	return c
}

func untilStopped(ctx context.Context, _ int) error {
	<-ctx.Done()
	return ctx.Err()
}

// after returns the numbers that are running when some time has passed.
func (c *crew) after(d time.Duration) []int {
	time.Sleep(d)
	synctest.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Sorted(slices.Values(c.running))
}

func (c *crew) finish(t *testing.T) {
	c.stop()
	if err, left := <-c.ended, c.after(0); err != nil || len(left) > 0 {
		t.Errorf("the pool ended with %v, and left %v", err, left)
	}
}

func TestGrowsAtOnceAndShrinksAfterACoolDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := startCrew(t, 2, 4, untilStopped)
		defer c.finish(t)
		for i, step := range []struct {
			desired int64
			wait    time.Duration
			want    int
		}{
			{0, time.Second, 2}, {3, interval, 3}, {9, interval, 4},
			{1, coolDown - time.Second, 4}, {4, time.Second, 4}, // a gap between two batches
			{3, coolDown - time.Second, 4}, {3, 3 * time.Second, 3}, {0, coolDown + 2*time.Second, 2},
		} {
			c.desired.Store(step.desired)
			if got := c.after(step.wait); !slices.Equal(got, []int{0, 1, 2, 3}[:step.want]) {
				t.Fatalf("step %d: running %v, want %d", i, got, step.want)
			}
		}
	})
}

func TestFollowsAnyFigure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(1, 2))
		c := startCrew(t, 1, 6, untilStopped)
		defer c.finish(t)
		for range 1000 {
			desired := random.IntN(9)
			wait := time.Duration(random.Int64N(int64(2 * coolDown)))
			c.desired.Store(int64(desired))
			got := len(c.after(wait))
			want := min(max(desired, 1), 6)
			if got > 6 || (wait > 2*time.Second && got < want) || (wait > coolDown+2*time.Second && got != want) {
				t.Fatalf("%d are running %s after %d were called for", got, wait, desired)
			}
		}
	})
}

var errCrash = errors.New("crashed")

func TestOutlastsFailuresThatPass(t *testing.T) {
	for name, work := range map[string]func(ctx context.Context, began time.Time) error{
		"all folders are still locked": func(ctx context.Context, began time.Time) error {
			if time.Since(began) < 8*time.Second {
				return errCrash
			}
			return untilStopped(ctx, 0)
		},
		"a crash now and then": func(ctx context.Context, _ time.Time) error {
			select {
			case <-time.After(20 * time.Second):
			case <-ctx.Done():
			}
			return errCrash
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			c := startCrew(t, 8, 8, func(ctx context.Context, _ int) error { return work(ctx, began) })
			if got := c.after(10 * time.Minute); len(c.ended) > 0 || len(got)+len(c.after(restartPause)) < 8 {
				t.Errorf("%s: running %v", name, got)
			}
			c.finish(t)
		})
	}
}

func TestGivesUpOnAWorkerThatKeepsFailing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tries := 0
		c := startCrew(t, 3, 3, func(ctx context.Context, number int) error {
			if number == 1 {
				tries++
				return errCrash
			}
			return untilStopped(ctx, number)
		})
		defer c.stop()
		if err, left := <-c.ended, c.after(0); !errors.Is(err, errCrash) || tries != maxFailures || len(left) > 0 {
			t.Errorf("ended with %v after %d tries, and left %v", err, tries, left)
		}
	})
}
