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

func queueForward(name string) Forward {
	return Forward{To: "queue://" + name, Kind: "jsonl", Jobs: &Jobs{Queue: name}}
}

// jobKeys are the keys of any destination that is a queue.
func jobKeys(f *Forward) keys {
	j := f.Jobs
	return keys{
		"to":       func(node) {},
		"columns":  func(n node) { f.Columns = n.refs() },
		"key":      func(n node) { f.Key = new(n.ref()) },
		"handler":  func(n node) { j.Handler = n.name() },
		"priority": func(n node) { j.Priority = n.int(-MaxPriority, MaxPriority) },
		"run_at":   func(n node) { j.RunAt = new(n.ref()) },
		"delay":    func(n node) { j.Delay = n.duration(0) },
	}
}

func (n node) forwardToQueue(name string, known keys) Forward {
	f := queueForward(name)
	j := f.Jobs
	before := len(n.errors)
	var files []string
	maps.Copy(known, jobKeys(&f))
	known["queues"] = func(n node) { files = each(n, func(n node) string { return Resolve(n.dir, n.localPath()) }) }
	known["corrections"] = func(n node) { j.Corrections = n.bool() }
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
	if q := j.Queues.Queues[name]; q != nil {
		n.checkJobs(&f, q)
	} else {
		n.failf("there is no queue %q; name the queue file that has it, as in `queues: queues.yaml`", name)
	}
	return f
}

// checkJobs notes a destination whose jobs its queue would not take.
func (n node) checkJobs(f *Forward, q *Queue) {
	switch {
	case (q.Name == StandardQueue) != (f.Jobs.Handler != "") && !q.Virtual:
		n.failf("give a handler for the standard queue, and for no other")
	case q.Lock.Required && f.Key == nil:
		n.failf("queue %s locks by key, so name the field for it as `key`", q.Name)
	}
}
