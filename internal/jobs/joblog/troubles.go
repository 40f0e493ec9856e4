package joblog

import (
	"sync"

	"go.uber.org/zap"
)

// Troubles logs the trouble of a queue's log once, however many partitions and tries meet it, and then its end.
// The zero value is ready.
type Troubles struct {
	mu      sync.Mutex
	failing map[*courier]bool
}

// note takes in the outcome of a try.
func (t *Troubles) note(c *courier, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	was := t.isFailing(c)
	if t.failing == nil {
		t.failing = map[*courier]bool{}
	}
	if err != nil {
		t.failing[c] = true
	} else {
		delete(t.failing, c)
	}
	if was == t.isFailing(c) {
		return
	}
	config := &c.partition.config
	logger := config.Logger.With(zap.String("queue", config.Queue), zap.String("log", c.kind))
	if was {
		logger.Info("a queue's log is being delivered again")
	} else {
		logger.Warn("cannot deliver a queue's log, so its lines wait", zap.String("error", wordTrouble(err)))
	}
}

// isFailing reports whether a courier's log fails in any partition.
func (t *Troubles) isFailing(c *courier) bool {
	for other := range t.failing {
		if other.kind == c.kind && other.partition.config.Queue == c.partition.config.Queue {
			return true
		}
	}
	return false
}

// forget is for couriers that have ended.
func (t *Troubles) forget(couriers []*courier) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, c := range couriers {
		delete(t.failing, c)
	}
}
