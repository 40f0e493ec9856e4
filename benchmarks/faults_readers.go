package main

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"slices"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// taskNotice is as much as a fault needs of what a collector and its readers tell each other.
type taskNotice struct {
	Kind, Collector string
	Task            int64
	Reader          struct{ Name string }
}

func parseNotice(r *kgo.Record) (n taskNotice) {
	_ = json.Unmarshal(r.Value[1:], &n) // after its version; one that is not understood has no kind
	return n
}

// strikeReader stops a node just after it is given a task, and hurts it. It returns 1 if the task was not done.
func (x *chaos) strikeReader(ctx context.Context, r *rand.Rand, hurt func(*node) error) (int64, error) {
	var victim *node
	given, err := x.await(ctx, x.topics.Readers(), 0, kgo.NewOffset().AtEnd(), func(record *kgo.Record) bool {
		notice := parseNotice(record)
		for _, n := range slices.Concat(x.workers, x.collectors) {
			if notice.Kind != "task" || !n.TryLock() {
				continue
			}
			if n.process != nil && n.isNamed(notice.Reader.Name) {
				victim = n
				return true
			}
			n.Unlock()
		}
		return false
	})
	if err != nil {
		return 0, err
	}
	defer victim.Unlock()
	time.Sleep(upTo(r, 10*time.Millisecond))
	victim.process.Signal(syscall.SIGSTOP)

	task := parseNotice(given)
	brief, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_, err = x.await(brief, x.topics.Readers(), 0, kgo.NewOffset().At(given.Offset), func(record *kgo.Record) bool {
		n := parseNotice(record)
		return n.Kind == "done" && n.Collector == task.Collector && n.Task == task.Task
	})
	if err != nil {
		return 1, hurt(victim)
	}
	return 0, hurt(victim)
}

func (x *chaos) killReader(ctx context.Context, r *rand.Rand) (int64, error) {
	return x.strikeReader(ctx, r, func(n *node) error { return crash(ctx, r, n) })
}

// freezeReader lets it come back before its task is given to another in some cases, and after in others.
func (x *chaos) freezeReader(ctx context.Context, r *rand.Rand) (int64, error) {
	return x.strikeReader(ctx, r, func(n *node) error {
		defer n.process.Signal(syscall.SIGCONT)
		return sleep(ctx, upTo(r, 8*time.Second))
	})
}
