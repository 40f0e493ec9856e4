package steps

import (
	"fmt"
	"math"
	"time"

	"example.com/weir/internal/record"
)

// MaxFuture is how far ahead of its batch's clock a record may be dated.
const MaxFuture = 24 * time.Hour

// FuturePrefix starts the reason for rejecting one that is dated further ahead.
const FuturePrefix = "future: "

// Dated rejects a row whose time is missing or in the future. The planner puts it before a
// step that needs the time; user names that step in the reason.
func Dated(name string, slot int, user string) Step {
	start := func(env *Env) Func {
		last := record.TimeValue(env.Clock.Add(MaxFuture))
		return func(row []record.Value, o *Outcome) {
			switch t := &row[slot]; {
			case t.Type == record.Null:
				o.reject(fmt.Errorf("%s: is empty, and %s needs it as its time_field", name, user))
			case record.Compare(t, &last) > 0:
				o.reject(fmt.Errorf(FuturePrefix+"%s is %s, more than a day after the batch began; "+
					"check the field's layout and zone", name, t))
			}
		}
	}
	return Step{Start: start, StartKernel: func(env *Env) Kernel {
		return passBetween(slot, math.MinInt64, env.Clock.Add(MaxFuture).Unix())
	}}
}

// maxLevelYears is how far behind its batch's clock the reading of a level may be dated.
const maxLevelYears = 20

// DatedLevel rejects a reading from so long ago, such as 1970, that its date must be wrong.
// It would be billed in every window since.
func DatedLevel(name string, slot int) Step {
	start := func(env *Env) Func {
		first := record.TimeValue(env.Clock.AddDate(-maxLevelYears, 0, 0))
		return func(row []record.Value, o *Outcome) {
			if t := &row[slot]; record.Compare(t, &first) < 0 {
				o.reject(fmt.Errorf("time_weighted: %s is %s, over %d years ago, and its level would be billed "+
					"in every window since; correct it or write it off", name, t, maxLevelYears))
			}
		}
	}
	return Step{Start: start, StartKernel: func(env *Env) Kernel {
		return passBetween(slot, env.Clock.AddDate(-maxLevelYears, 0, 0).Unix(), math.MaxInt64)
	}}
}

// passBetween passes the rows whose time lies between two Unix seconds, and is in neither.
func passBetween(slot int, after, before int64) Kernel {
	return func(c *record.Chunk, rows record.Rows, to *Sorted) {
		tags, seconds := c.Vectors[slot].Tags, c.Vectors[slot].Numbers()
		for _, i := range rows {
			if tags[i].IsTime() && after < seconds[i] && seconds[i] < before {
				to.Passed = append(to.Passed, i)
			} else {
				to.Unusual = append(to.Unusual, i)
			}
		}
	}
}
