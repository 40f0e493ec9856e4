package service

import (
	"context"
	"crypto/rand"
	"sync/atomic"
	"time"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/base/retry"
	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
)

// What waits for a change that nothing signals looks again this often.
const controlInterval = 200 * time.Millisecond

// The keys of the control table. Those that end in a slash go on with a queue's name.
const (
	owner    = table.ControlOwner // of what this log has in the repository
	held     = table.ControlHeld
	traced   = table.ControlTraced // until
	defined  = table.ControlDefined
	paused   = table.ControlPaused
	disabled = table.ControlDisabled
	deleting = table.ControlDeleting
)

// Mark says that something was set, by whom and why.
type Mark struct {
	By   string    `json:"by,omitempty"`
	At   time.Time `json:"at"`
	Text string    `json:"reason,omitempty"`
}

var markFormat = codec.Format{Name: "a queue's control", Version: 1}

// marks is the control table. It is replaced, never changed.
type marks map[string]Mark

func (m marks) has(key string) bool {
	_, ok := m[key]
	return ok
}

type controls struct {
	view    chan txlog.View // taken while in use
	current atomic.Pointer[marks]
}

func (c *controls) marks() marks {
	if m := c.current.Load(); m != nil {
		return *m
	}
	return nil
}

func (l *link) controlTable() string { return l.base + "control" }

func (l *link) openControls(ctx context.Context) error {
	if err := l.Log.Create(ctx, 1, txlog.Topic{Name: l.controlTable(), Table: true}); err != nil {
		return err
	}
	view, err := l.Log.View(ctx, l.controlTable(), 0)
	if err != nil {
		return err
	}
	l.view = make(chan txlog.View, 1)
	l.view <- view
	l.spawn(l.pollControls)
	return l.refresh(ctx)
}

// pollControls takes in what other processes set, until the link ends.
func (l *link) pollControls() {
	ticks := time.Tick(l.Coordinator.PollInterval()) // which with 0 never come
	for {
		select {
		case <-ticks:
		case <-l.life.Done():
			return
		}
		if err := l.refresh(l.life); err != nil && l.Coordinator.CacheDamaged() {
			l.fail(err)
		}
	}
}

func (l *link) closeControls() {
	if l.view != nil {
		(<-l.view).Close()
	}
}

// refresh reads the control table, and tells the queues.
func (l *link) refresh(ctx context.Context) error {
	ctx, stop := l.within(ctx)
	defer stop()
	var view txlog.View
	select {
	case view = <-l.view:
		defer func() { l.view <- view }()
	case <-ctx.Done():
		return ctx.Err()
	}
	m := marks{}
	err := view.Refresh(ctx)
	if err == nil {
		err = view.Scan(nil, func(key, value []byte) error {
			var mark Mark
			err := markFormat.Unmarshal(value, &mark)
			m[string(key)] = mark
			return err
		})
	}
	if err == nil {
		l.current.Store(&m)
		l.eachQueue((*queue).steer)
	}
	return err
}

// within returns a context that also ends with the link.
func (l *link) within(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(l.life, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

// set sets some keys, or with nil clears them, and returns when all nodes that are
// in touch with the log have had time to see that.
func (l *link) set(ctx context.Context, mark *Mark, keys ...string) error {
	var txn txlog.Txn
	for _, key := range keys {
		txn.Insert(l.controlTable(), []byte(key), nil)
		if mark != nil {
			txn.Writes[len(txn.Writes)-1].Value = markFormat.Marshal(mark)
		}
	}
	err := l.send(ctx, &txn)
	if err == nil {
		err = retry.Sleep(ctx, 2*l.Coordinator.PollInterval())
	}
	if err != nil {
		return err
	}
	return l.refresh(ctx)
}

func (l *link) mark(by, text string) *Mark { return &Mark{by, l.Now().UTC(), text} }

// owner names this log in the repository. Should two be made at once, the
// loser's orphans are never swept, which is all that it is for.
func (l *link) owner(ctx context.Context) (name string, err error) {
	if !l.marks().has(owner) {
		err = l.set(ctx, l.mark("", rand.Text()[:10]), owner)
	}
	return l.marks()[owner].Text, err
}
