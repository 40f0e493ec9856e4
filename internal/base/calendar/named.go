package calendar

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
)

// daysByName has the last three fields of a cron expression.
var daysByName = map[string]string{
	"daily": "* * *", "weekdays": "* * MON-FRI", "weekly": "* * SUN", "monthly": "1 * *", "yearly": "1 1 *",
	"mondays": "* * MON", "tuesdays": "* * TUE", "wednesdays": "* * WED", "thursdays": "* * THU",
	"fridays": "* * FRI", "saturdays": "* * SAT", "sundays": "* * SUN",
}

var (
	daysAt       = regexp.MustCompile(`^([a-z]+)(?:-at-([01]?\d|2[0-3])(?::([0-5]\d))?)?$`)
	everySoOften = regexp.MustCompile(`^every-([1-9]\d{0,3}[smhd])$`)
)

// Named returns the cron expression that a name such as daily-at-8 spells out.
func Named(name string) (spec string, found bool) {
	name = strings.ToLower(name)
	if name == "hourly" {
		return "0 * * * *", true
	}
	if m := everySoOften.FindStringSubmatch(name); m != nil {
		return "@every " + m[1], true
	}
	m := daysAt.FindStringSubmatch(name)
	if m == nil || daysByName[m[1]] == "" {
		return "", false
	}
	return fmt.Sprintf("%s %s %s", cmp.Or(m[3], "0"), cmp.Or(m[2], "0"), daysByName[m[1]]), true
}
