package aggregate

import (
	"slices"
	"time"

	"example.com/weir/internal/base/codec"
)

// Version 1 has only Horizon and Rules.
var watermarkFormat = codec.Format{Name: "an aggregate's record time", Version: 2}

// watermark is where an aggregate stood at the end of the last batch. It is the same in every partition.
type watermark struct {
	// Horizon is record time less grace. It never goes back, even if grace is raised.
	Horizon time.Time `json:"horizon,omitzero"`
	Rules   string    `json:"rules"` // that the alarms were set by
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

// periodsRemembered bounds the size of a mark, and sets how exact Forgotten is.
const periodsRemembered = 30

// age notes the end of a batch, at which sessions that closed long enough ago are forgotten.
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
