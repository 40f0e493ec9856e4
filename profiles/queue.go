package profiles

import (
	"maps"
	"regexp"
	"strconv"
	"strings"
	"time"

	"example.com/weir/internal/base/calendar"
)

// StandardQueue always exists, and each of its jobs names a handler.
const StandardQueue = "standard"

// Queue is one queue's settings.
type Queue struct {
	Name    string
	Handler string // empty in the standard queue and in a virtual one
	Virtual bool
	From    *SQS // that it takes jobs from, if any

	Partitions, Threads int
	PartitionsNamed     bool // or else Partitions is for a new queue only
	NodeType            string
	Lock                Lock
	LockGroup           string   // whose queues share their keys' turns
	DueArgument         string   // that says when a job is due
	Identities          []string // that a job may ask to run as
	Sensitive           []string // arguments that observers do not see

	MaxAttempts          int
	Backoff, MostBackoff time.Duration
	Timeout, Lease       time.Duration
	FirstLease           time.Duration // until a job's lease is first renewed
	StopGrace            time.Duration

	Rate       string
	Spacing    time.Duration // between starts, by Rate
	RatePerKey string
	KeySpacing time.Duration // between the starts of one key, by RatePerKey
	Calendar   *calendar.Calendar
	PauseAfter int

	History    time.Duration
	KeepBroken time.Duration // 0 is for good
	Logs       JobLogs
}

// NewQueue returns the default settings.
func NewQueue(name string) *Queue {
	const day = 24 * time.Hour
	return &Queue{
		Name: name, Partitions: 4, Threads: 10, MaxAttempts: 3, Backoff: time.Second, MostBackoff: time.Hour,
		Timeout: time.Hour, Lease: 30 * time.Second, StopGrace: 10 * time.Second, History: 7 * day,
		FirstLease: 5 * time.Second,
	}
}

// queue reads a queue's settings. Only a file can name commands, URLs and paths.
func (n node) queue(name string, all *Queues) *Queue {
	q := NewQueue(name)
	if !validName.MatchString(name) {
		n.failf("%q is not a valid name; use up to 64 letters, digits, - and _", name)
	}
	known := keys{
		"handler": func(n node) {
			if n.isText() {
				q.Handler = n.name()
			} else if n.inFile() {
				q.Handler = name
				n.defineHandler(name, all)
			}
		},
		"virtual":    func(n node) { q.Virtual = n.bool() },
		"partitions": func(n node) { q.Partitions, q.PartitionsNamed = n.int(1, MaxPartitions), true },
		"node_type":  func(n node) { q.NodeType = n.text() },
		"lock":       func(n node) { q.Lock = n.lock() },
		"identities": func(n node) { q.Identities = each(n, node.text) },
		"sensitive":  func(n node) { q.Sensitive = each(n, node.text) },
		"lock_group": func(n node) { q.LockGroup = n.name() },
		"run_at": func(n node) {
			n.read(keys{"argument": func(n node) { q.DueArgument = n.text() }}, "argument")
		},
		"logs": func(n node) { q.Logs = n.jobLogs() },
	}
	maps.Copy(known, tuningKeys(q))
	q.From = n.sqsAt(known, "from", "sqs")
	n.read(known)
	n.checkFrom(q, all)
	n.checkQueue(q)
	return q
}

// tuningKeys are the settings that can be changed while Weir runs, even if the queue is in a file.
func tuningKeys(q *Queue) keys {
	return keys{
		"threads":      func(n node) { q.Threads = n.int(1, 100_000) },
		"max_attempts": func(n node) { q.MaxAttempts = n.int(1, 100) },
		"backoff": func(n node) {
			n.read(keys{
				"initial": func(n node) { q.Backoff = n.duration(0) },
				"max":     func(n node) { q.MostBackoff = n.duration(0) },
			})
		},
		"timeout": func(n node) { q.Timeout = n.duration(time.Millisecond) },
		"lease": func(n node) {
			q.Lease = n.duration(time.Second)
			q.FirstLease = q.Lease
		},
		"stop_grace":   func(n node) { q.StopGrace = n.duration(0) },
		"rate":         func(n node) { q.Rate, q.Spacing = n.text(), n.spacing() },
		"rate_per_key": func(n node) { q.RatePerKey, q.KeySpacing = n.text(), n.spacing() },
		"calendar":     func(n node) { q.Calendar = n.orProfile("calendar").calendar() },
		"pause_after":  func(n node) { q.PauseAfter = n.int(1, 1_000_000) },
		"history":      func(n node) { q.History = n.duration(time.Minute) },
		"keep_broken":  func(n node) { q.KeepBroken = n.duration(time.Second) },
	}
}

// checkQueue notes settings that do not go together.
func (n node) checkQueue(q *Queue) {
	switch name := q.Name; {
	case q.LockGroup != "" && q.Lock.None:
		n.failf("with `lock: none` no job takes turns, so the queue cannot be in a lock_group")
	case name == StandardQueue && (q.Handler != "" || q.Virtual):
		n.failf("the standard queue takes no handler and cannot be virtual, as each job names its handler")
	case q.Virtual && (q.Handler != "" || q.Rate != "" || q.PauseAfter > 0):
		n.failf("outside consumers run a virtual queue's jobs, so it takes no handler, rate or pause_after")
	case name != StandardQueue && !q.Virtual && q.Handler == "" && len(n.errors) == 0:
		n.failf("needs a handler, or `virtual: true`")
	}
}

// inFile reports whether the text is from a queue file, and notes a mistake if it is from a request.
func (n node) inFile() bool {
	if n.untrusted {
		n.failf("commands, URLs and paths come only from the queue file; name one of its handlers, or a Go handler")
	}
	return !n.untrusted
}

var rateText = regexp.MustCompile(`^(\d+(?:\.\d+)?) *(?:/|per ) *(s|sec|second|m|min|minute|h|hour|d|day)$`)

// spacing reads a rate, and returns the time between two jobs.
func (n node) spacing() time.Duration {
	if m := rateText.FindStringSubmatch(strings.ToLower(n.text())); m != nil {
		count, _ := strconv.ParseFloat(m[1], 64) // the pattern is of a number
		seconds := map[byte]float64{'s': 1, 'm': 60, 'h': 3600, 'd': 86400}[m[2][0]] / count
		if seconds >= 1e-5 && seconds <= 86400 {
			return time.Duration(seconds * float64(time.Second))
		}
	}
	n.failf("%q is not a rate from 1/d to 100000/s; write it like 50/s, 10/m or 100/h", n.text())
	return 0
}

func (n node) calendar() *calendar.Calendar {
	c := &calendar.Calendar{Zone: time.UTC}
	n.read(keys{
		"zone": func(n node) { c.Zone = n.zone() },
		"hours": func(n node) {
			c.Hours = each(n, func(n node) calendar.Hours {
				hours, err := calendar.ParseHours(n.text())
				if err != nil {
					n.failf("%v", err)
				}
				return hours
			})
		},
		"except": func(n node) {
			c.Except = each(n, func(n node) string {
				if _, err := time.Parse(time.DateOnly, n.text()); err != nil {
					n.failf("%q is not a date written like 2026-12-25", n.text())
				}
				return n.text()
			})
		},
	}, "hours")
	return c
}

// IsName reports whether a text could be the name of a queue.
func IsName(text string) bool { return validName.MatchString(text) }
