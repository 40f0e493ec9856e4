// Package tasks lets the active collector give work to other processes, its readers.
//
// It knows nothing of the work. A task and its result are messages in the log's shuffle topic,
// and notices say where they are:
//
//	collector   call      who is there?                 every second, while it has work
//	reader      here      I am, and I have no task
//	collector   task      this one is for you
//	reader      busy      I am still getting on with it  every second
//	reader      done      the result is there, or I failed
//	reader      gone      I am stopping
//	collector   dismiss   drop what you have kept for me
//
// No figure rests on any of that. A notice may be lost, and a reader may die, freeze or come back
// at any time: the collector then hears nothing for a while, and gives the task to another. A result has an
// effect only if the collector commits it, and the collector takes one result for each task.
package tasks

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/storage/txlog"
)

// ErrInput marks a reader's failure to read a task's input by itself. It stays fit for other tasks.
var ErrInput = errors.New("the input cannot be read")

var format = codec.Format{Name: "a reader's task", Version: 1}

// Link is how a process reaches the others of its workflow.
type Link struct {
	Name string // the process's, which no other has
	// Workflow is the same in two processes only if they give the same result for a task.
	Workflow   string
	Shuffle    txlog.Shuffle
	Topic      string // in the Shuffle
	Partitions int
	Listen     func(context.Context) (Channel, error)
	// Beat is how often each side speaks. One that is silent for a few beats counts as gone.
	Beat   time.Duration
	Now    func() time.Time
	Logger *zap.Logger
}

// Channel carries each notice to all who are listening, in order. It may lose any.
type Channel interface {
	// Post is safe for concurrent use.
	Post(notice []byte)
	// Next returns nil if none comes in time.
	Next(ctx context.Context, wait time.Duration) ([]byte, error)
	Close()
}

type kind string

const (
	kindCall    kind = "call"
	kindHere    kind = "here"
	kindTask    kind = "task"
	kindBusy    kind = "busy"
	kindDone    kind = "done"
	kindGone    kind = "gone"
	kindDismiss kind = "dismiss"
)

type notice struct {
	Kind      kind          `json:"kind"`
	Collector string        `json:"collector,omitempty"`
	Reader    *Reader       `json:"reader,omitempty"`
	Task      int64         `json:"task,omitempty"`
	Body      *txlog.Ticket `json:"body,omitempty"` // a task's, or its result's
	Failure   string        `json:"failure,omitempty"`
	OfInput   bool          `json:"of_input,omitempty"` // the failure is an ErrInput
}

// Reader is what a reader says of itself.
type Reader struct {
	Name     string `json:"name"`
	Workflow string `json:"workflow,omitempty"`
	// Worker means that it runs partitions too. The collector reads nothing that a worker could.
	Worker bool `json:"worker,omitempty"`
	// Blind means that it has lately failed to read the source by itself.
	Blind bool `json:"blind,omitempty"`
	// Holds names what it has kept from earlier tasks, and need not be sent again.
	Holds string `json:"holds,omitempty"`
}

// next returns the next notice, or nil. It passes over any that another version of Weir has posted.
func next(ctx context.Context, from Channel, wait time.Duration) (*notice, error) {
	for {
		data, err := from.Next(ctx, wait)
		if data == nil {
			return nil, err
		}
		if n := new(notice); format.Unmarshal(data, n) == nil {
			return n, nil
		}
	}
}

// put stores a task or a result. Those are spread over the partitions by their numbers.
func (l *Link) put(ctx context.Context, number int64, body any) (*txlog.Ticket, error) {
	tickets, err := l.Shuffle.Put(ctx, []txlog.Message{
		{Stream: l.Topic, Partition: int(number % int64(l.Partitions)), Data: format.Marshal(body)},
	})
	if err != nil {
		return nil, err
	}
	return &tickets[0], nil
}

func (l *Link) get(ctx context.Context, ticket *txlog.Ticket, body any) error {
	data, err := l.Shuffle.Get(ctx, l.Topic, *ticket)
	if err != nil {
		return err
	}
	return format.Unmarshal(data, body)
}
