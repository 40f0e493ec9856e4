package catalog

import (
	"time"

	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/record/recordtime"
	"example.com/weir/profiles"
)

// Times is record time, by each of the plan's Clocks and as dedup has it.
type Times struct {
	Record time.Time            `json:"record,omitzero"` // by the clock with no name
	Dedup  time.Time            `json:"dedup,omitzero"`
	Named  map[string]time.Time `json:"named,omitempty"`
}

// pick joins two Times, each time by itself. One that is missing is the zero time.
func (t Times) pick(other Times, prefer func(a, b time.Time) bool) Times {
	choose := func(own, others time.Time) time.Time {
		if prefer(others, own) {
			return others
		}
		return own
	}
	picked := Times{Record: choose(t.Record, other.Record), Dedup: choose(t.Dedup, other.Dedup)}
	for _, names := range []map[string]time.Time{t.Named, other.Named} {
		for name := range names {
			picked.set(name, choose(t.Named[name], other.Named[name]))
		}
	}
	return picked
}

func (t *Times) set(name string, at time.Time) {
	if t.Named == nil {
		t.Named = map[string]time.Time{}
	}
	t.Named[name] = at
}

// Later returns the later of each time.
func (t Times) Later(other Times) Times { return t.pick(other, time.Time.After) }

// notAfter returns the times, with a limit in place of any that is later.
func (t Times) notAfter(limit time.Time) Times {
	limits := Times{Record: limit, Dedup: limit}
	for name := range t.Named {
		limits.set(name, limit)
	}
	return t.pick(limits, time.Time.Before)
}

// Passes reports whether record time is later than another's by any clock.
func (t Times) Passes(other Times) bool {
	for name, at := range t.Named {
		if at.After(other.Named[name]) {
			return true
		}
	}
	return t.Record.After(other.Record)
}

// Dates is what some records have in each of those time fields.
type Dates struct {
	Record recordtime.Days            `json:"record,omitempty"`
	Dedup  recordtime.Days            `json:"dedup,omitempty"`
	Named  map[string]recordtime.Days `json:"named,omitempty"`
}

// Note takes in more times by a clock.
func (d *Dates) Note(clock string, more recordtime.Days) {
	if clock == "" {
		d.Record.Merge(more)
		return
	}
	if d.Named == nil {
		d.Named = map[string]recordtime.Days{}
	}
	days := d.Named[clock]
	days.Merge(more)
	d.Named[clock] = days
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
	for clock, days := range dates.Named {
		f.Open.Note(clock, days)
	}
	if !replay {
		f.Heard = h.Clock
	}
	h.Feeders[feeder] = f
}

// MoveTimes moves record time on, once all of the open batch has been heard.
func (h *Head) MoveTimes(topic *profiles.InterWorkflow) {
	for name, f := range h.Feeders {
		reach := Times{Record: f.Open.Record.Reach(), Dedup: f.Open.Dedup.Reach()}
		for clock, days := range f.Open.Named {
			reach.set(clock, days.Reach())
		}
		h.Feeders[name] = Feeder{Latest: f.Latest.Later(reach).notAfter(h.Clock), Heard: f.Heard}
	}
	h.Times = h.TimesAt(h.Clock, topic)
}

// End tells partitions record time, and the times after which a record is too far ahead for any feeder.
func (h *Head) End() frame.End {
	fastest := h.fastest()
	outliers := func(latest time.Time) time.Time {
		if latest.IsZero() {
			return latest
		}
		return latest.Add(recordtime.Gap)
	}
	end := frame.End{RecordTime: h.Times.Record, Outliers: outliers(fastest.Record), Clocks: map[string]frame.Reach{}}
	for clock, at := range h.Times.Named {
		end.Clocks[clock] = frame.Reach{RecordTime: at, Outliers: outliers(fastest.Named[clock])}
	}
	return end
}

func (h *Head) fastest() (times Times) {
	for _, f := range h.Feeders {
		times = times.Later(f.Latest)
	}
	return times
}

// TimesAt returns record time as it would be at the end of a batch with that clock:
// that of the slowest active feeder, or with none active, of the fastest.
func (h *Head) TimesAt(clock time.Time, topic *profiles.InterWorkflow) Times {
	times := h.fastest()
	for _, f := range h.Feeders {
		if topic != nil && clock.Sub(f.Heard) <= topic.Idle {
			times = times.pick(f.Latest, time.Time.Before)
		}
	}
	return h.Times.Later(times)
}
