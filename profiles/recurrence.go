package profiles

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"example.com/weir/internal/base/calendar"
	"example.com/weir/internal/base/suggest"
)

// Recurrence is when a job repeats: a cron expression, and the name of its zone.
type Recurrence struct{ Cron, Zone string }

func (n node) recurrence() Recurrence {
	zone := time.UTC
	spec := n
	before := len(n.errors)
	n.read(keys{"cron": func(n node) { spec = n }, "zone": func(n node) { zone = n.zone() }}, "cron")
	if len(n.errors) > before {
		return Recurrence{}
	}
	if _, err := calendar.Cron(spec.text(), zone); err != nil {
		spec.failf("%q: %v", spec.text(), err)
	}
	return Recurrence{spec.text(), zone.String()}
}

// readRecurrences takes in the file's profiles of that kind.
func (n node) readRecurrences(all *Queues) {
	named := n.profiles["recurrence"]
	for _, name := range slices.Sorted(maps.Keys(named)) {
		r := named[name].recurrence()
		if earlier, found := all.recurrences[name]; found && earlier != r {
			named[name].failf("is in an earlier file too, with other settings")
		}
		all.recurrences[name] = r
	}
}

// Recurrence returns the profile of that name, or else the recurrence that the name spells out, in UTC.
func (all *Queues) Recurrence(name string) (Recurrence, error) {
	if r, found := all.recurrences[name]; found {
		return r, nil
	}
	if spec, found := calendar.Named(name); found {
		return Recurrence{spec, "UTC"}, nil
	}
	known := slices.AppendSeq([]string{"hourly", "daily-at-8", "weekly"}, maps.Keys(all.recurrences))
	slices.Sort(known)
	return Recurrence{}, fmt.Errorf("there is no recurrence %.100q; the nearest is %q. Name one under "+
		"profiles.recurrence, or write one like every-15m, hourly, daily-at-8, weekdays-at-17:30 or mondays-at-9",
		name, suggest.Nearest(name, known))
}
