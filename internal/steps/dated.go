package steps

import (
	"fmt"
	"time"

	"example.com/weir/internal/record"
)

// MaxFuture is how far ahead of its batch's clock a record may be dated.
const MaxFuture = 24 * time.Hour

// Dated rejects a row whose time is missing or in the future. The planner puts it before a
// step that needs the time; user names that step in the reason.
func Dated(name string, slot int, user string) Step {
	return func(env *Env) Func {
		last := record.TimeValue(env.Clock.Add(MaxFuture))
		return func(row []record.Value, o *Outcome) {
			switch t := &row[slot]; {
			case t.Type == record.Null:
				o.reject(fmt.Errorf("%s: is empty, and %s needs it as its time_field", name, user))
			case record.Compare(t, &last) > 0:
				o.reject(fmt.Errorf("future: %s is %s, more than a day after the batch began; "+
					"check the field's layout and zone", name, t))
			}
		}
	}
}
