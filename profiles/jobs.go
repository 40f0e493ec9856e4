package profiles

import (
	"maps"
	"strings"
	"time"
)

// Limits on a job.
const (
	MaxKeyBytes = 1000
	MaxPriority = 1_000_000
)

// Jobs says how a workflow's rows become jobs.
type Jobs struct {
	Queue    string
	Queues   *Queues // that it is one of
	Handler  string
	Priority int
	RunAt    *Ref
	Delay    time.Duration

	// Corrections means that signed rows become jobs too.
	Corrections bool
}

// queueName returns the queue that a destination names, if it names one.
func (n node) queueName() (name string, found bool) {
	n.pairs(func(key string, value node) {
		if scheme, rest, _ := strings.Cut(value.yaml.Value, "://"); key == "to" && strings.EqualFold(scheme, "queue") {
			name = n.expand(rest)
			found = true
		}
	})
	return name, found
}

func (n node) forwardToQueue(name string, known keys) Forward {
	j := &Jobs{Queue: name}
	f, before := Forward{To: "queue://" + name, Kind: "jsonl", Jobs: j}, len(n.errors)
	var files []string
	maps.Copy(known, keys{
		"to":          func(node) {},
		"queues":      func(n node) { files = each(n, func(n node) string { return Resolve(n.dir, n.localPath()) }) },
		"columns":     func(n node) { f.Columns = n.refs() },
		"key":         func(n node) { f.Key = new(n.ref()) },
		"handler":     func(n node) { j.Handler = n.name() },
		"priority":    func(n node) { j.Priority = n.int(-MaxPriority, MaxPriority) },
		"run_at":      func(n node) { j.RunAt = new(n.ref()) },
		"delay":       func(n node) { j.Delay = n.duration(0) },
		"corrections": func(n node) { j.Corrections = n.bool() },
	})
	n.read(known)
	if len(n.errors) > before || n.source.isStored() {
		return f
	}
	var err error
	if j.Queues, err = LoadQueues(files...); err != nil {
		n.failf("%v", err)
		return f
	}
	if files == nil {
		j.Queues.Dir = n.dir
	}
	switch q := j.Queues.Queues[name]; {
	case q == nil:
		n.failf("there is no queue %q; name the queue file that has it, as in `queues: queues.yaml`", name)
	case (name == StandardQueue) != (j.Handler != "") && !q.Virtual:
		n.failf("give a handler for the standard queue, and for no other")
	case q.Lock.Required && f.Key == nil:
		n.failf("queue %s locks by key, so name the field for it as `key`", name)
	}
	return f
}
