package queues

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"example.com/weir/internal/jobs"
	"example.com/weir/internal/record"
	"example.com/weir/internal/secret"
)

// Mask takes out what observers must not see of a queue. The zero Mask takes out nothing.
type Mask struct {
	arguments []string // folded
	key, all  bool
}

// Mask returns a queue's. It hides all of one whose settings are not known here.
func (s *Service) Mask(ctx context.Context, name string) Mask {
	q, err := s.queue(ctx, name)
	if err != nil || q.unlisted {
		return Mask{key: true, all: true}
	}
	var m Mask
	for _, argument := range q.Sensitive {
		m.arguments = append(m.arguments, record.Fold(argument))
	}
	m.key = slices.Contains(m.arguments, record.Fold(q.Lock.Argument))
	return m
}

// Hides reports whether the mask takes out anything, which a search could then show.
func (m Mask) Hides() bool { return m.all || m.arguments != nil }

// HidesKeys is like Hides, for a search by key.
func (m Mask) HidesKeys() bool { return m.key }

func hide(text *string, hidden bool) {
	if hidden && *text != "" {
		*text = secret.Hidden
	}
}

// Job also hides the errors, since a handler may quote its arguments.
func (m Mask) Job(j *jobs.Job) {
	if !m.Hides() {
		return
	}
	hide(&j.Key, m.key)
	hide(&j.Error, true)
	j.Failures = slices.Clone(j.Failures) // a running attempt shares them
	for i := range j.Failures {
		hide(&j.Failures[i].Error, true)
	}
	var args any
	decoder := json.NewDecoder(bytes.NewReader(j.Args))
	if decoder.UseNumber(); m.all || decoder.Decode(&args) != nil {
		args = secret.Hidden
	}
	if m.value(args); len(j.Args) > 0 {
		j.Args, _ = json.Marshal(args) // it was JSON
	}
}

func (m Mask) value(v any) {
	items, _ := v.([]any)
	if object, ok := v.(map[string]any); ok {
		for name := range object {
			if slices.Contains(m.arguments, record.Fold(name)) {
				object[name] = secret.Hidden
			}
		}
		items = slices.Collect(maps.Values(object))
	}
	for _, item := range items {
		m.value(item)
	}
}

// Event masks an event.
func (m Mask) Event(e *jobs.Event) {
	hide(&e.Key, m.key)
	hide(&e.Error, m.Hides())
}

// beforeError precedes a handler's error in the reason for a pause.
const beforeError = ", the last with: "

// Status masks a status.
func (m Mask) Status(s *Status) {
	if s.Because != nil && m.Hides() {
		s.Because.Text, _, _ = strings.Cut(s.Because.Text, beforeError)
	}
}
