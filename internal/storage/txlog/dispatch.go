package txlog

import (
	"context"
	"errors"
)

// ErrStopped means that a request cannot be delivered, as its Dispatcher has stopped running the partition.
var ErrStopped = errors.New("the partition has stopped")

// Dispatcher gets requests to the owners of a table's partitions, and sees to it
// that a partition which is asked for has one.
//
// On a shared log a request is committed to the stream, and the owner is a member of the
// group, or a stand-in while that has none. Embedded, a partition runs from its
// first request until Close, and takes requests by a call, which saves a commit.
// Either way a request comes after all that this process has committed to the stream.
type Dispatcher interface {
	// Submit sends a request to a partition, and reports whether the log has committed
	// it. If not, it was given to Accept, and is safe only once the partition has answered.
	// Errors are ErrStopped, and those of Log.Send.
	Submit(ctx context.Context, partition int, request Request) (committed bool, err error)
	// StandIn runs a partition for a while if the group has no member, so that a request gets an answer.
	StandIn(ctx context.Context, partition int) error
	// Joining is for a process that is about to join the group. It stands in for nobody
	// until left is called. The resident partitions run here whatever the group decides.
	Joining() (resident []int, left func())
	// RunAssigned runs a partition that the group has given to this process, until ctx ends.
	RunAssigned(ctx context.Context, partition int) error
	// Close stops the partitions that the Dispatcher has started, and waits for them.
	Close()
}

// Request is something that is asked of a partition.
type Request interface {
	// Marshal returns the request as a message. It is called only if the request goes through the stream.
	Marshal() []byte
}

// DispatchConfig describes the partitions of a Dispatcher.
type DispatchConfig struct {
	Group      string // of the processes that work on them
	Stream     string // that they read
	Partitions int
	// Run owns a partition until ctx ends. It calls opened once the partition takes requests.
	Run func(ctx context.Context, partition int, opened func()) error
	// Accept hands a request to a partition, and reports whether that runs in this process.
	Accept func(partition int, request Request) bool
	// Failed is told the error of a partition that no other process can run.
	Failed func(error)
	// StandInFailed is told the error of a stand-in. The next request tries again.
	StandInFailed func(error)
}

// Task is one call of a DispatchConfig's Run, in a goroutine of its own. It is for back ends.
type Task struct {
	stop         context.CancelFunc
	opened, done chan struct{}
}

// Start runs a partition until ctx ends or the Task is stopped. It tells failed of
// any other end, except that another owner has taken the partition.
func (c *DispatchConfig) Start(ctx context.Context, partition int, failed func(error)) *Task {
	ctx, stop := context.WithCancel(ctx)
	t := &Task{stop: stop, opened: make(chan struct{}), done: make(chan struct{})}
	go func() {
		defer close(t.done)
		defer stop()
		if ctx.Err() != nil {
			return
		}
		err := c.Run(ctx, partition, func() { close(t.opened) })
		if ctx.Err() == nil && !errors.Is(err, ErrLost) {
			failed(err)
		}
	}()
	return t
}

// AwaitOpen returns once the partition takes requests, or has ended.
func (t *Task) AwaitOpen() {
	select {
	case <-t.opened:
	case <-t.done:
	}
}

// Ended reports whether Run has returned.
func (t *Task) Ended() bool {
	select {
	case <-t.done:
		return true
	default:
		return false
	}
}

// Stop tells the partition to make its last commit and end.
func (t *Task) Stop() { t.stop() }

// Wait returns once Run has.
func (t *Task) Wait() { <-t.done }
