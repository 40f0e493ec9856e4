package calendar

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Calendar is the hours in which a queue is active.
type Calendar struct {
	Zone   *time.Location
	Hours  []Hours
	Except []string // dates, as time.DateOnly
}

// Hours is a time of day on some days of the week. It may run into the next day.
type Hours struct {
	days     [7]bool
	from, to int // minutes after midnight
}

const minutesInDay = 24 * 60

var (
	dashes     = strings.NewReplacer("–", "-", "—", "-", " to ", "-")
	hoursText  = regexp.MustCompile(`^([a-z ,-]*?) *(?:(\d{1,2})(?:[:.]([0-5]\d))? *- *(\d{1,2})(?:[:.]([0-5]\d))?)?$`)
	daysOfWeek = []string{"sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"}
)

// ParseHours reads text such as Mon-Fri 09:00-17:00. With no days it is every day, and with no times all day.
func ParseHours(text string) (h Hours, err error) {
	wrong := fmt.Errorf("%q is not days and times; write them like Mon-Fri 09:00-17:00, or Sat,Sun 22:00-06:00", text)
	m := hoursText.FindStringSubmatch(dashes.Replace(strings.ToLower(strings.TrimSpace(text))))
	if m == nil {
		return h, wrong
	}
	minutes := func(hour, minute string) int {
		h, _ := strconv.Atoi(hour) // digits, or empty for 0
		m, _ := strconv.Atoi(minute)
		return h*60 + m
	}
	h.from, h.to = minutes(m[2], m[3]), minutes(m[4], m[5])
	if h.from >= minutesInDay || h.to > minutesInDay {
		return h, wrong
	}
	if h.to <= h.from {
		h.to += minutesInDay
	}
	if m[1] == "" {
		m[1] = "sun-sat"
	}
	for days := range strings.SplitSeq(strings.ReplaceAll(m[1], " ", ""), ",") {
		names := strings.Split(days, "-")
		first := weekday(names[0])
		last := weekday(names[len(names)-1])
		if first < 0 || last < 0 || len(names) > 2 {
			return h, wrong
		}
		for h.days[first] = true; first != last; h.days[first] = true {
			first = (first + 1) % 7
		}
	}
	return h, nil
}

func weekday(name string) int {
	return slices.IndexFunc(daysOfWeek, func(day string) bool { return len(name) >= 2 && strings.HasPrefix(day, name) })
}

// Active reports whether a time is in the calendar's hours. A nil Calendar has all.
func (c *Calendar) Active(t time.Time) bool {
	if c == nil {
		return true
	}
	t = t.In(c.Zone)
	day := int(t.Weekday())
	minute := t.Hour()*60 + t.Minute()
	return !slices.Contains(c.Except, t.Format(time.DateOnly)) && slices.ContainsFunc(c.Hours, func(h Hours) bool {
		return (h.days[day] && h.from <= minute && minute < h.to) || (h.days[(day+6)%7] && minute+minutesInDay < h.to)
	})
}
