package service

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/profiles"
)

// A queue's history has this many changes, and so has that of all queues together.
const keptChanges = 1000

// Change is something that a person did to a queue, or to one of its schedules.
type Change struct {
	At       time.Time       `json:"at"`
	By       string          `json:"by"`
	Action   string          `json:"action"`
	Queue    string          `json:"queue,omitempty" jsonschema:"absent if it was done to all queues"`
	Schedule string          `json:"schedule,omitempty"`
	Reason   string          `json:"reason,omitempty"`
	Settings []SettingChange `json:"settings,omitempty"`
}

// SettingChange is one setting before and after. Where it was not given, the file's value or the default held.
type SettingChange struct {
	Key  string          `json:"key"`
	From json.RawMessage `json:"from,omitempty"`
	To   json.RawMessage `json:"to,omitempty"`
}

var changeFormat = codec.Format{Name: "a change to a queue", Version: 1}

func changesPrefix(queue string) []byte { return []byte(table.ControlChange + queue + "/") }

// differences compares two texts of settings, either of which may be empty.
func differences(before, after string) (changed []SettingChange) {
	from, to := profiles.SettingsAsJSON(before), profiles.SettingsAsJSON(after)
	all := maps.Clone(from)
	maps.Copy(all, to)
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if !bytes.Equal(from[key], to[key]) {
			changed = append(changed, SettingChange{key, from[key], to[key]})
		}
	}
	return changed
}

// commitChange commits controls together with their entries in the history.
func (conn *connection) commitChange(ctx context.Context, txn *txlog.Txn, changes ...Change) error {
	for _, c := range changes {
		if err := conn.putChange(ctx, txn, c); err != nil {
			return err
		}
	}
	return conn.commitControls(ctx, txn)
}

// putChange adds an entry to its queue's history, and drops the oldest beyond keptChanges.
func (conn *connection) putChange(ctx context.Context, txn *txlog.Txn, c Change) error {
	c.At = conn.now().UTC()
	c.Settings = slices.Clone(c.Settings)
	for i := range c.Settings {
		c.Settings[i].From = shortened(c.Settings[i].From)
		c.Settings[i].To = shortened(c.Settings[i].To)
	}
	prefix := changesPrefix(c.Queue)
	txn.Insert(conn.controlTable(), append(slices.Clone(prefix), machine.NewID()...), changeFormat.Marshal(c))
	kept := 1
	return conn.withControlView(ctx, func(view txlog.View) error {
		return view.Range(prefix, table.End(prefix), true, func(key, _ []byte) error {
			kept++
			if kept > keptChanges {
				txn.Insert(conn.controlTable(), slices.Clone(key), nil)
			}
			return nil
		})
	})
}

// changeControls is commitChange for some keys that are all set to one control, or with nil cleared.
func (conn *connection) changeControls(ctx context.Context, c Change, control *Control, keys ...string) error {
	if control == nil && !slices.ContainsFunc(keys, conn.controls().has) {
		return nil
	}
	var txn txlog.Txn
	conn.putControls(&txn, control, keys...)
	return conn.commitChange(ctx, &txn, c)
}

// setMark is changeControls for a pause, a disable or a hold. The same one again, as after a lost answer, is no change.
func (conn *connection) setMark(ctx context.Context, c Change, key string) error {
	control := conn.newControl(c.By, c.Reason)
	if was := conn.controls().find(key); was != nil && was.By == control.By && was.Text == control.Text {
		return nil
	}
	return conn.changeControls(ctx, c, control, key)
}

// shortened keeps a long value from filling the history.
func shortened(value json.RawMessage) json.RawMessage {
	const most = 1000
	if len(value) > most {
		value, _ = json.Marshal(string(value[:most]) + "…") // of text
	}
	return value
}

// Changes returns what was done to a queue, its schedules, and all queues together, the latest first.
// A queue that was dropped keeps its history.
func (s *Service) Changes(ctx context.Context, queue string) ([]Change, error) {
	conn, err := s.connected(ctx)
	if err != nil {
		return nil, err
	}
	changes := []Change{}
	read := func(view txlog.View, queue string) error {
		return table.LoadAll(view, changesPrefix(queue), changeFormat, func(c *Change) error {
			changes = append(changes, *c)
			return nil
		})
	}
	err = conn.withControlView(ctx, func(view txlog.View) error { return read(view, queue) })
	if err == nil && len(changes) == 0 {
		_, err = s.queue(ctx, queue)
	}
	if err == nil {
		err = conn.withControlView(ctx, func(view txlog.View) error { return read(view, "") })
	}
	slices.Reverse(changes)
	slices.SortStableFunc(changes, func(a, b Change) int { return b.At.Compare(a.At) })
	return changes, err
}
