package aggregate

import (
	"slices"
	"strings"
	"time"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/storage/table"
)

// Version 1 has only Horizon and Rules, and version 2 lacks Closed and Indexed.
var watermarkFormat = codec.Format{Name: "an aggregate's record time", Version: 3}

// watermark is how far an aggregate's record time had got at the end of the last batch.
// It is the same in every partition, and stored as JSON.
type watermark struct {
	// Horizon is record time less grace. It never goes back, even if grace is raised.
	Horizon time.Time `json:"horizon,omitzero"`
	Rules   string    `json:"rules"` // that the timers were set by
	// Closed is the time through which an operator has closed windows, whatever the Horizon.
	Closed time.Time `json:"closed,omitzero"`
	// Indexed means that all entries with a window are in the index of keyspace.go.
	Indexed bool `json:"indexed,omitempty"`
	// Forgotten is the record time up to which closed sessions may have been forgotten.
	Forgotten time.Time `json:"forgotten,omitzero"`
	// Remembered is the periods that have yet to pass into Forgotten, in order.
	Remembered []period `json:"remembered,omitempty"`
}

// period is some batches in a row.
type period struct {
	Began      time.Time `json:"began"`       // by the clock
	RecordTime time.Time `json:"record_time"` // at its end
}

// periodsRemembered bounds the size of a watermark, and sets how exact Forgotten is.
const periodsRemembered = 30

// loadWatermark returns the zero value before an aggregate's first batch.
func loadWatermark(state table.Reader, space KeySpace) (m watermark, err error) {
	_, err = table.Load(state, space.watermarkKey(), watermarkFormat, &m)
	return m, err
}

// Reached returns how far an aggregate with Rules has got: its record time, and the time by which its windows
// have closed. Both are the same in every partition.
func Reached(spec Spec, space KeySpace, state table.Reader) (recordTime, closed time.Time, _ error) {
	m, err := loadWatermark(state, space)
	if !m.Horizon.IsZero() {
		recordTime = m.Horizon.Add(spec.Rules.Grace)
	}
	return recordTime, m.windowsClosed(), err
}

// manualMark ends the Rules of an aggregate whose windows the Horizon does not close.
const manualMark = " manual"

// windowsClosed returns the time by which a window has ended if it is closed.
func (m *watermark) windowsClosed() time.Time {
	if strings.HasSuffix(m.Rules, manualMark) {
		return m.Closed
	}
	return latest(m.Closed, m.Horizon)
}

func latest(a, b time.Time) time.Time {
	if a.Before(b) {
		return b
	}
	return a
}

// age notes the end of a batch, and moves Forgotten on. Closed sessions are forgotten by the
// clock, so the periods translate that into the record time up to which one may be missing.
func (m *watermark) age(clock, recordTime time.Time, remember time.Duration) {
	periods := slices.Clone(m.Remembered)
	if len(periods) == 0 || clock.Sub(periods[len(periods)-1].Began) >= remember/periodsRemembered {
		periods = append(periods, period{Began: clock})
	}
	periods[len(periods)-1].RecordTime = recordTime
	for len(periods) > 0 && clock.Sub(periods[0].Began) >= remember {
		if periods[0].RecordTime.After(m.Forgotten) {
			m.Forgotten = periods[0].RecordTime
		}
		periods = periods[1:]
	}
	m.Remembered = periods
}
