package catalog

import (
	"time"

	"example.com/weir/internal/record/recordtime"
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

// Dates is what some records have in each of the two time fields.
type Dates struct {
	Record recordtime.Days `json:"record,omitempty"`
	Dedup  recordtime.Days `json:"dedup,omitempty"`
}

// Feeder is one source of records.
type Feeder struct {
	Latest Times     `json:"latest,omitzero"`
	Heard  time.Time `json:"heard"`
	// Open is its records in the open batch. Only all of them show which are outliers.
	Open Dates `json:"open,omitzero"`
}

// Hear notes records from a feeder, in the open batch. A replay is no sign that it is active.
func (h *Head) Hear(feeder string, dates Dates, replay bool) {
	if h.Feeders == nil {
		h.Feeders = map[string]Feeder{}
	}
	f := h.Feeders[feeder]
	f.Open.Record.Merge(dates.Record)
	f.Open.Dedup.Merge(dates.Dedup)
	if !replay {
		f.Heard = h.Clock
	}
	h.Feeders[feeder] = f
}

// MoveTimes moves record time on, once all of the open batch has been heard.
func (h *Head) MoveTimes(topic *profiles.InterWorkflow) {
	for name, f := range h.Feeders {
		reach := Times{f.Open.Record.Reach(), f.Open.Dedup.Reach()}
		latest := f.Latest.pick(reach, time.Time.After).pick(Times{h.Clock, h.Clock}, time.Time.Before)
		h.Feeders[name] = Feeder{Latest: latest, Heard: f.Heard}
	}
	h.Times = h.TimesAt(h.Clock, topic)
}

// Outliers returns the time after which a record is too far ahead for any feeder, or the zero time.
func (h *Head) Outliers() (after time.Time) {
	for _, f := range h.Feeders {
		if limit := f.Latest.Record.Add(recordtime.Gap); !f.Latest.Record.IsZero() && limit.After(after) {
			after = limit
		}
	}
	return after
}

// TimesAt returns record time as it would be at the end of a batch with that clock:
// that of the slowest active feeder, or with none active, of the fastest.
func (h *Head) TimesAt(clock time.Time, topic *profiles.InterWorkflow) Times {
	slowest := Times{clock, clock}
	fastest := Times{}
	active := false
	for _, f := range h.Feeders {
		fastest = fastest.pick(f.Latest, time.Time.After)
		if topic != nil && clock.Sub(f.Heard) <= topic.Idle {
			slowest = slowest.pick(f.Latest, time.Time.Before)
			active = true
		}
	}
	if !active {
		slowest = fastest
	}
	return h.Times.pick(slowest, time.Time.After)
}
