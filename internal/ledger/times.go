package ledger

import (
	"time"

	"example.com/weir/profiles"
)

// Times is record time, as the first aggregate and as dedup have it. Each has a
// time_field of its own.
type Times struct {
	Record time.Time `json:"record,omitzero"`
	Dedup  time.Time `json:"dedup,omitzero"`
}

func (t Times) pick(other Times, prefer func(a, b time.Time) bool) Times {
	if prefer(other.Record, t.Record) {
		t.Record = other.Record
	}
	if prefer(other.Dedup, t.Dedup) {
		t.Dedup = other.Dedup
	}
	return t
}

// Feeder is one source of records.
type Feeder struct {
	Latest Times     `json:"latest,omitzero"`
	Heard  time.Time `json:"heard"`
}

// Hear notes records from a feeder, in the latest batch. A replay is no sign that it is active.
func (h *Head) Hear(feeder string, latest Times, replay bool) {
	if h.Feeders == nil {
		h.Feeders = map[string]Feeder{}
	}
	f := h.Feeders[feeder]
	if f.Latest = f.Latest.pick(latest, time.Time.After).pick(Times{h.Clock, h.Clock}, time.Time.Before); !replay {
		f.Heard = h.Clock
	}
	h.Feeders[feeder] = f
}

// TimesAt returns record time as it would be at the end of a batch with that clock:
// that of the slowest active feeder, or with none active, of the fastest.
func (h *Head) TimesAt(clock time.Time, topic *profiles.InterWorkflow) Times {
	slowest, fastest, active := Times{clock, clock}, Times{}, false
	for _, f := range h.Feeders {
		if fastest = fastest.pick(f.Latest, time.Time.After); topic != nil && clock.Sub(f.Heard) <= topic.Idle {
			slowest, active = slowest.pick(f.Latest, time.Time.Before), true
		}
	}
	if !active {
		slowest = fastest
	}
	return h.Times.pick(slowest, time.Time.After)
}
