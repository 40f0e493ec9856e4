package profiles

import (
	"errors"
	"path/filepath"
	"slices"
	"time"
)

// Queues is what queue files say.
type Queues struct {
	Dir        string // of the first
	Queues     map[string]*Queue
	Handlers   map[string]*Handler
	Schedules  []Schedule
	Large      LargeMessages
	SpoolBytes int64
	Outboxes   []*Remote // databases

	calendars   map[string]node
	recurrences map[string]Recurrence
}

// LargeMessages says where arguments go that are too large for the log.
type LargeMessages struct {
	Off              bool
	Threshold, Limit int64
	Folder           string // empty for the default, or with Remote
	Remote           *Remote
	BasePath         string
	OrphanAge        time.Duration
}

var queueFileKeys = []string{"queues", "handlers", "schedules", "large_messages", "spool", "outbox"}

// IsQueueFile reports whether a file is meant to be one, and not a workflow.
func IsQueueFile(path string) bool {
	top, err := newReader(path).readYAML(path)
	if err != nil {
		return false
	}
	queues, workflow := false, false
	top.pairs(func(key string, _ node) {
		queues = queues || slices.Contains(queueFileKeys, key)
		workflow = workflow || key == "collect"
	})
	return queues && !workflow
}

var queueProfiles = []string{"calendar", "recurrence", "sqs"}

func defaultQueues() *Queues {
	return &Queues{
		Dir:         ".",
		Queues:      map[string]*Queue{},
		Handlers:    map[string]*Handler{},
		SpoolBytes:  1_000_000_000,
		calendars:   map[string]node{},
		recurrences: map[string]Recurrence{},
		Large:       LargeMessages{Threshold: 256_000, Limit: 1_000_000_000, OrphanAge: time.Hour},
	}
}

// LoadQueues reads queue files. With none there is only the standard queue.
func LoadQueues(paths ...string) (*Queues, error) {
	all := defaultQueues()
	var readers []*reader
	var schedules []node
	for _, path := range paths {
		r := newReader(path, queueProfiles...)
		top, err := r.readYAML(path)
		if err != nil {
			return nil, err
		}
		r.profiles["calendar"], readers, all.Dir = all.calendars, append(readers, r), filepath.Dir(paths[0])
		schedules = append(schedules, top.readQueueFile(all)...)
	}
	if all.Queues[StandardQueue] == nil {
		all.Queues[StandardQueue] = NewQueue(StandardQueue)
	}
	all.checkLogs()
	for _, n := range schedules {
		n.readSchedules(all)
	}
	var err error
	for _, r := range readers {
		err = errors.Join(err, r.mistakes())
	}
	return all, err
}

// readQueueFile leaves the schedules, which may name a later file's queues.
func (n node) readQueueFile(all *Queues) (schedules []node) {
	n.pairs(func(key string, value node) {
		if key == "profiles" {
			value.defineProfiles(n.dir)
		}
	})
	n.readRecurrences(all)
	n.read(keys{
		"profiles": func(node) {},
		"queues": func(n node) {
			n.pairs(func(name string, n node) {
				if all.Queues[name] != nil {
					n.failf("is in an earlier file too")
				}
				all.Queues[name] = n.queue(name, all)
			})
		},
		"handlers":       func(n node) { n.pairs(func(name string, n node) { n.defineHandler(name, all) }) },
		"schedules":      func(n node) { schedules = append(schedules, n) },
		"outbox":         func(n node) { n.readOutboxes(all) },
		"large_messages": func(n node) { n.readLargeMessages(&all.Large) },
		"spool":          func(n node) { n.read(keys{"max_size": func(n node) { all.SpoolBytes = n.size(0, 1e12) }}) },
	})
	return schedules
}

func (n node) readLargeMessages(l *LargeMessages) {
	known := keys{
		"enabled":    func(n node) { l.Off = !n.bool() },
		"threshold":  func(n node) { l.Threshold = n.size(1000, 500_000) },
		"limit":      func(n node) { l.Limit = n.size(1000, 1_000_000_000) },
		"orphan_age": func(n node) { l.OrphanAge = n.duration(time.Second) },
		"base_path": func(n node) {
			l.BasePath = n.text()
			if !filepath.IsLocal(l.BasePath) {
				n.failf("must be a relative path that stays inside the repository")
			}
		},
	}
	path, remote := n.place(known, "repository")
	l.Remote = remote
	if remote == nil && path != "" {
		l.Folder = Resolve(n.dir, path)
	}
	n.read(known)
	if remote != nil && remote.S3 == nil {
		n.failf("the repository can be a folder or s3://")
	}
}
