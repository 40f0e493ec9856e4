package profiles

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"

	"example.com/weir/internal/base/calendar"
	"example.com/weir/internal/jobs/machine"
)

func (n node) readSchedules(all *Queues) {
	n.pairs(func(name string, n node) {
		if slices.ContainsFunc(all.Schedules, func(s machine.Schedule) bool { return s.Name == name }) {
			n.failf("is in an earlier file too")
		}
		n.schedule(name, all)
	})
}

// schedule adds a schedule to its queue, which must have been read.
func (n node) schedule(name string, all *Queues) {
	s := machine.Schedule{
		Name:    name,
		Overlap: "skip",
		Missed:  "once",
		Job:     machine.Job{Queue: StandardQueue, Key: "schedule:" + name, By: "schedule:" + name},
	}
	zone := time.UTC
	spec := n
	before := len(n.errors)
	n.read(keys{
		"cron":     func(n node) { spec = n },
		"zone":     func(n node) { zone = n.zone() },
		"queue":    func(n node) { s.Job.Queue = n.text() },
		"handler":  func(n node) { s.Job.Handler = n.name() },
		"args":     func(n node) { s.Job.Args, _ = json.Marshal(n.jsonValue()) }, // of types that JSON has
		"label":    func(n node) { s.Job.Label = n.text() },
		"priority": func(n node) { s.Job.Priority = n.int(-machine.MaxPriority, machine.MaxPriority) },
		"overlap":  func(n node) { s.Overlap = n.oneOf("skip", "queue", "allow") },
		"missed":   func(n node) { s.Missed = n.oneOf("once", "skip", "all") },
	}, "cron")
	if len(n.errors) > before {
		return
	}
	var err error
	if s.Next, err = calendar.Cron(spec.text(), zone); err != nil {
		spec.failf("%q: %v", spec.text(), err)
	}
	s.Spec = fmt.Sprintf("%s in %s", spec.text(), zone)
	q := all.Queues[s.Job.Queue]
	switch {
	case !validName.MatchString(name):
		n.failf("%q is not a valid name; use up to 64 letters, digits, - and _", name)
	case q == nil:
		n.failf("there is no queue %q", s.Job.Queue)
	case (q.Name == StandardQueue) != (s.Job.Handler != "") && !q.Virtual:
		n.failf("give either a queue of your own, or a handler for the standard queue")
	case len(s.Job.Args) > int(all.Large.Threshold):
		n.failf("its args are over large_messages.threshold")
	default:
		if q.Handler != "" {
			s.Job.Handler = q.Handler
		}
		if q.Lock.Argument != "" {
			err = q.Lock.Apply(&s.Job)
		}
		s.Job.Locks = s.Job.Locks || s.Overlap != "allow"
		if err != nil {
			n.failf("%v", err)
		}
		all.Schedules = append(all.Schedules, s)
	}
}

// jsonValue keeps as text what only YAML would take for something else, such as 0046 or a date.
func (n node) jsonValue() any {
	if n.shape != nil {
		return nil // any value will do, and a survey of that would never end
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
