package service

import (
	"time"

	"example.com/weir/internal/jobs/machine"
)

// rules returns the queue's settings as the state machine of a partition needs them.
func (q *queue) rules() machine.Rules {
	return machine.Rules{
		Queue:       q.Name,
		Stream:      q.address.Stream,
		MaxAttempts: q.MaxAttempts,
		Backoff:     q.Backoff,
		MaxBackoff:  q.MostBackoff,
		KeepHistory: q.History,
		KeepBroken:  q.KeepBroken,
		KeySpacing:  q.KeySpacing,
		LockGroup:   q.LockGroup,
		Unknown:     q.unlisted,
	}
}

// held reports whether the queue's jobs are kept from becoming due.
func (q *queue) held(m controls) bool {
	return m.has(heldKey) || m.has(heldPrefix+q.Name) || m.lasts(receivingPrefix+q.Name)
}

// round returns the clock and the controls as they are for a partition's next round.
func (q *queue) round(partition int, working bool) machine.Round {
	m := q.conn.controls()
	schedules, stored := q.schedulesOf(partition)
	return machine.Round{
		Now:             q.conn.now(),
		Held:            q.held(m),
		Disabled:        m.has(disabledPrefix + q.Name),
		Idle:            !working,
		Observed:        m.tracing() || q.Logs != nil,
		Schedules:       schedules,
		StoredSchedules: stored,
	}
}

// lasts reports whether a control that is set until a time still holds.
func (m controls) lasts(key string) bool { return m.has(key) && time.Now().Before(m[key].At) }

func (m controls) tracing() bool { return m.lasts(tracedKey) }
