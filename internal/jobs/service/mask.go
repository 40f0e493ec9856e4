package service

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"example.com/weir/internal/base/secret"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/record"
	"example.com/weir/profiles"
)

// sensitiveOf returns what a queue's settings hide of all its jobs.
func sensitiveOf(q *profiles.Queue) record.Sensitive {
	s := record.Sensitive{Arguments: q.Sensitive}
	s.Key = s.Has(q.Lock.Argument)
	return s
}

// allSensitive stands for settings that are not known here.
var allSensitive = record.Sensitive{All: true, Key: true}

func (q *queue) sensitive() record.Sensitive {
	if q.unlisted {
		return allSensitive
	}
	return sensitiveOf(q.Queue)
}

// Mask takes out what observers must not see of a queue's jobs, by what
// the queue marks as sensitive and what each job does. The zero Mask takes out nothing.
type Mask struct {
	active bool
	queue  record.Sensitive
}

// Mask returns the Mask of a queue. For one that cannot be found, that hides everything.
func (s *Service) Mask(ctx context.Context, name string) Mask {
	q, err := s.queue(ctx, name)
	if err != nil {
		return Mask{true, allSensitive}
	}
	return Mask{true, q.sensitive()}
}

// Filter keeps an observer from finding hidden values by searching for them. It reports false for a
// search that the queue's settings rule out.
func (m Mask) Filter(f *machine.Filter) (allowed bool) {
	f.Masked = m.active
	return (f.Text+f.Reason == "" || !m.queue.Any()) && (f.Key == "" || !m.queue.Key)
}

func hide(text *string, hidden bool) {
	if hidden && *text != "" {
		*text = secret.Hidden
	}
}

// Job masks a job. With anything sensitive it also hides the errors and the result, since a handler may
// quote its arguments.
func (m Mask) Job(j *machine.Job) {
	sensitive := m.queue.With(j.Sensitive)
	if !m.active || !sensitive.Any() {
		return
	}
	hide(&j.Key, sensitive.Key)
	hide(&j.Error, true)
	j.Failures = slices.Clone(j.Failures) // a running attempt shares them
	for i := range j.Failures {
		hide(&j.Failures[i].Error, true)
	}
	j.Result = masked(j.Result, allSensitive)
	j.Args = masked(j.Args, sensitive)
}

// Tally masks the reasons of a tally. Partitions have done so for jobs with marks of their own.
func (m Mask) Tally(t *Tally) {
	if !m.active || !m.queue.Any() || len(t.Reasons) == 0 {
		return
	}
	all := ReasonCount{Reason: secret.Hidden}
	for _, r := range t.Reasons {
		all.Jobs += r.Jobs
	}
	t.Reasons = []ReasonCount{all}
}

// masked returns JSON with its sensitive members hidden.
func masked(text json.RawMessage, sensitive record.Sensitive) json.RawMessage {
	if len(text) == 0 || !sensitive.Any() {
		return text
	}
	var value any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if sensitive.All || decoder.Decode(&value) != nil {
		value = secret.Hidden
	}
	hideArguments(value, sensitive)
	text, _ = json.Marshal(value) // it was JSON
	return text
}

// Schedule masks the arguments of a schedule's jobs.
func (m Mask) Schedule(s *ScheduleStatus) {
	if m.active {
		s.Args = masked(s.Args, m.queue.With(s.sensitive))
	}
}

// Change masks a schedule's arguments whole, as the history may have cut them short.
func (m Mask) Change(c *Change) {
	for i := range c.Settings {
		if s := &c.Settings[i]; s.Key == "args" && m.queue.Any() {
			s.From, s.To = masked(s.From, allSensitive), masked(s.To, allSensitive)
		}
	}
}

// mask keeps out of the history what a schedule's earlier queues hide, as the Mask of its present one would not.
func (s *storedSchedule) mask(c *Change) { Mask{true, s.Sensitive}.Change(c) }

// hideArguments replaces the sensitive members of decoded JSON, at any depth.
func hideArguments(v any, sensitive record.Sensitive) {
	items, _ := v.([]any)
	if object, ok := v.(map[string]any); ok {
		for name := range object {
			if sensitive.Has(name) {
				object[name] = secret.Hidden
			}
		}
		items = slices.Collect(maps.Values(object))
	}
	for _, item := range items {
		hideArguments(item, sensitive)
	}
}

// Event masks an event.
func (m Mask) Event(e *machine.Event) {
	if m.active {
		hide(&e.Key, m.queue.Key || e.SensitiveKey)
		hide(&e.Error, m.queue.Any() || e.SensitiveError)
	}
	if m.active && (m.queue.Any() || e.SensitiveError) {
		e.Result = masked(e.Result, allSensitive)
	}
}

// beforeError precedes a handler's error in the reason for a pause.
const beforeError = ", the last with: "

// Status masks a status.
func (m Mask) Status(s *Status) {
	m.logs(s.Logs)
	if s.Because != nil && m.queue.Any() {
		s.Because.Text, _, _ = strings.Cut(s.Because.Text, beforeError)
	}
}
