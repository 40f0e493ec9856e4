package profiles

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"

	"example.com/weir/internal/base/calendar"
)

// Schedule makes a job at each tick of a cron expression.
type Schedule struct {
	Name       string
	Cron, Zone string
	Spec       string // the expression and its zone
	Next       func(after time.Time) time.Time
	Overlap    string // skip, queue or allow
	Missed     string // once, skip or all

	// These are the job's.
	Queue, Handler, Label string
	Args                  json.RawMessage
	Priority              int
}

func (n node) readSchedules(all *Queues) {
	n.pairs(func(name string, n node) {
		if slices.ContainsFunc(all.Schedules, func(s Schedule) bool { return s.Name == name }) {
			n.failf("is in an earlier file too")
		}
		s := n.schedule(name, all, func(queue string) *Queue { return all.Queues[queue] })
		all.Schedules = append(all.Schedules, s)
	})
}

// schedule reads a schedule. find returns the settings of its queue, or nil.
func (n node) schedule(name string, all *Queues, find func(queue string) *Queue) Schedule {
	s := Schedule{Name: name, Missed: "once", Queue: StandardQueue}
	zone := time.UTC
	spec := n
	before := len(n.errors)
	n.read(keys{
		"cron":     func(n node) { spec = n },
		"zone":     func(n node) { zone = n.zone() },
		"queue":    func(n node) { s.Queue = n.text() },
		"handler":  func(n node) { s.Handler = n.name() },
		"args":     func(n node) { s.Args, _ = json.Marshal(n.jsonValue()) }, // of types that JSON has
		"label":    func(n node) { s.Label = n.text() },
		"priority": func(n node) { s.Priority = n.int(-MaxPriority, MaxPriority) },
		"overlap":  func(n node) { s.Overlap = n.oneOf("skip", "queue", "allow") },
		"missed":   func(n node) { s.Missed = n.oneOf("once", "skip", "all") },
	}, "cron")
	if len(n.errors) > before {
		return s
	}
	if s.Missed == "all" {
		s.Overlap = cmp.Or(s.Overlap, "queue")
	}
	s.Overlap = cmp.Or(s.Overlap, "skip")
	var err error
	if s.Next, err = calendar.Cron(spec.text(), zone); err != nil {
		spec.failf("%q: %v", spec.text(), err)
	}
	s.Spec = fmt.Sprintf("%s in %s", spec.text(), zone)
	s.Cron, s.Zone = spec.text(), zone.String()
	q := find(s.Queue)
	switch {
	case !validName.MatchString(name):
		n.failf("%q is not a valid name; use up to 64 letters, digits, - and _", name)
	case q == nil:
		n.failf("there is no queue %q", s.Queue)
	case (q.Name == StandardQueue) != (s.Handler != "") && !q.Virtual:
		n.failf("give either a queue of your own, or a handler for the standard queue")
	case s.Missed == "all" && s.Overlap == "skip": // the first missed tick's job would have the rest skipped
		n.failf("missed: all needs overlap: queue or allow; with skip, only one missed tick would run")
	case len(s.Args) > int(all.Large.Threshold):
		n.failf("its args are over large_messages.threshold")
	default:
		if q.Handler != "" {
			s.Handler = q.Handler
		}
		if q.Lock.Argument != "" {
			if _, err := q.Lock.KeyIn(s.Args); err != nil {
				n.failf("%v", err)
			}
		}
	}
	return s
}

// jsonValue keeps as text what only YAML would take for something else, such as 0046 or a date.
func (n node) jsonValue() any {
	if n.shape != nil {
		return nil // any value will do, and probing that would never end
	}
	switch n.yaml.Kind {
	case yaml.MappingNode:
		object := map[string]any{}
		n.pairs(func(key string, value node) { object[key] = value.jsonValue() })
		return object
	case yaml.SequenceNode:
		list := []any{}
		for _, item := range n.items() {
			list = append(list, item.jsonValue())
		}
		return list
	}
	if n.yaml.ShortTag() != "!!str" && json.Valid([]byte(n.yaml.Value)) {
		return json.RawMessage(n.yaml.Value)
	}
	return n.rawText()
}
