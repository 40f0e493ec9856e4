package collector

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/weir/aggregate"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/record"
)

// Closing is an operator's wish to close open groups.
type Closing struct {
	// Through closes the windows that end by then, for good. With no zone, each reads it in its own.
	// Without it, this is a flush.
	Through string
	// Keys narrows a flush. Each is the values of the by fields, or the first few.
	Keys [][]string
	// OpenedBy narrows it to the keys that had something open after that batch, unless it is 0.
	OpenedBy uint64
	Branch   string
}

// CloseGroups runs a batch with no input that closes some, after one of any posts that wait.
func (c *Collector) CloseGroups(ctx context.Context, wish Closing) error {
	closing, err := c.checkClosing(wish)
	if err != nil {
		return refused(err)
	}
	if err := c.collectPosts(ctx); err != nil {
		return err
	}
	c.Closing = closing
	defer func() { c.Closing = frame.Closing{} }()
	return c.Tick(ctx)
}

// WarnOfManual is for a flush of a branch, or with no name, of all.
func (c *Collector) WarnOfManual(branch string) {
	if slices.ContainsFunc(c.Plan.Windows(branch), func(r *aggregate.Rules) bool { return r.Manual }) {
		c.Logger.Warn("a flush leaves the windows of `close: manual` open; close them with `weir close`")
	}
}

func (c *Collector) checkClosing(wish Closing) (frame.Closing, error) {
	closing := frame.Closing{Flush: wish.Through == "", OpenedBy: wish.OpenedBy, Branch: wish.Branch}
	if len(wish.Keys) > 0 {
		closing.Keys = wish.Keys
	}
	if err := c.Plan.CheckBranch(wish.Branch); err != nil {
		return closing, err
	}
	windows := c.Plan.Windows(wish.Branch)
	if closing.Flush {
		c.WarnOfManual(wish.Branch)
		return closing, nil
	}
	if windows == nil {
		return closing, errors.New("there are no windows to close; `weir flush` closes sessions")
	}
	var inUTC, elsewhere record.Value
	text := []byte(wish.Through)
	if err := (&record.Parser{Type: record.Timestamp}).Parse(text, &inUTC); err != nil || inUTC.Type == record.Null {
		return closing, fmt.Errorf("%q is not a date or a time, such as 2026-11-01 or 2026-11-01T00:00:00Z", text)
	}
	// A time that names no zone is read differently in another.
	_ = (&record.Parser{Type: record.Timestamp, Zone: time.FixedZone("", 3600)}).Parse(text, &elsewhere)
	closing.Through, closing.Local = inUTC.Time(), inUTC.N != elsewhere.N
	for _, rules := range windows {
		if through := closing.ThroughIn(rules.Window.Zone); through.After(c.Now()) {
			return closing, fmt.Errorf("%s is yet to come, and records for a window that is closed are late; "+
				"to see the figures so far, run `weir preview`", through.In(rules.Window.Zone).Format(time.RFC3339))
		}
	}
	return closing, nil
}
