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
const recheckInterval = 200 * time.Millisecond

// The keys of the control table. Those that end in a slash go on with a queue's name.
const (
	ownerKey       = table.ControlOwner // of what this log has in the repository
	heldKey        = table.ControlHeld
	tracedKey      = table.ControlTraced // until
	definedPrefix  = table.ControlDefined
	pausedPrefix   = table.ControlPaused
	disabledPrefix = table.ControlDisabled
	deletingPrefix = table.ControlDeleting
)

// Control says that something was set, by whom and why.
type Control struct {
	By   string    `json:"by,omitempty"`
	At   time.Time `json:"at"`
	Text string    `json:"reason,omitempty"`
}

var controlFormat = codec.Format{Name: "a queue's control", Version: 1}

// controls is the control table. It is replaced, never changed.
type controls map[string]Control

func (m controls) has(key string) bool {
	_, ok := m[key]
	return ok
}

type controlView struct {
	view    chan txlog.View // taken while in use
	current atomic.Pointer[controls]
}

func (c *controlView) controls() controls {
	if m := c.current.Load(); m != nil {
		return *m
	}
	return nil
}

func (conn *connection) controlTable() string { return conn.topicBase + "control" }

func (conn *connection) openControls(ctx context.Context) error {
	if err := conn.Log.Create(ctx, 1, txlog.Topic{Name: conn.controlTable(), Table: true}); err != nil {
		return err
	}
	view, err := conn.Log.View(ctx, conn.controlTable(), 0)
	if err != nil {
		return err
	}
	conn.view = make(chan txlog.View, 1)
	conn.view <- view
	conn.spawn(conn.pollControls)
	return conn.readControls(ctx)
}

// pollControls takes in what other processes set, until the link ends.
func (conn *connection) pollControls() {
	ticks := time.Tick(conn.Coordinator.PollInterval()) // which with 0 never come
	for {
		select {
		case <-ticks:
		case <-conn.life.Done():
			return
		}
		if err := conn.readControls(conn.life); err != nil && conn.Coordinator.CacheDamaged() {
			conn.fail(err)
		}
	}
}

func (conn *connection) closeControls() {
	if conn.view != nil {
		(<-conn.view).Close()
	}
}

// readControls reads the control table, and tells the queues.
func (conn *connection) readControls(ctx context.Context) error {
	ctx, stop := conn.within(ctx)
	defer stop()
	var view txlog.View
	select {
	case view = <-conn.view:
		defer func() { conn.view <- view }()
	case <-ctx.Done():
		return ctx.Err()
	}
	m := controls{}
	err := view.Refresh(ctx)
	if err == nil {
		err = view.Scan(nil, func(key, value []byte) error {
			var mark Control
			err := controlFormat.Unmarshal(value, &mark)
			m[string(key)] = mark
			return err
		})
	}
	if err == nil {
		conn.current.Store(&m)
		conn.eachQueue((*queue).applyControls)
	}
	return err
}

// within returns a context that also ends with the link.
func (conn *connection) within(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(conn.life, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

// setControls sets some keys, or with nil clears them, and returns when all nodes that are
// in touch with the log have had time to see that.
func (conn *connection) setControls(ctx context.Context, mark *Control, keys ...string) error {
	var txn txlog.Txn
	for _, key := range keys {
		txn.Insert(conn.controlTable(), []byte(key), nil)
		if mark != nil {
			txn.Writes[len(txn.Writes)-1].Value = controlFormat.Marshal(mark)
		}
	}
	err := conn.send(ctx, &txn)
	if err == nil {
		err = retry.Sleep(ctx, 2*conn.Coordinator.PollInterval())
	}
	if err != nil {
		return err
	}
	return conn.readControls(ctx)
}

func (conn *connection) newControl(by, text string) *Control {
	return &Control{by, conn.Now().UTC(), text}
}

// repositoryOwner names this log in the repository. Should two be made at once, the
// loser's orphans are never swept, which is all that it is for.
func (conn *connection) repositoryOwner(ctx context.Context) (name string, err error) {
	if !conn.controls().has(ownerKey) {
		err = conn.setControls(ctx, conn.newControl("", rand.Text()[:10]), ownerKey)
	}
	return conn.controls()[ownerKey].Text, err
}
