package calendar

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata"
)

var london, _ = time.LoadLocation("Europe/London") // built in

func at(t *testing.T, text string) time.Time {
	t.Helper()
	parsed, err := time.Parse(time.RFC3339, text)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func ticks(t *testing.T, spec, from string, within time.Duration) (all []string) {
	t.Helper()
	next, err := Cron(spec, london)
	if err != nil {
		t.Fatal(err)
	}
	for tick := next(at(t, from)); !tick.After(at(t, from).Add(within)); tick = next(tick) {
		all = append(all, tick.In(london).Format("Jan 2 15:04 MST"))
	}
	return all
}

func TestEveryMinuteFollowsRealTime(t *testing.T) {
	for _, from := range []string{"2026-10-25T00:00:00Z", "2026-03-29T00:00:00Z", "2040-12-31T12:00:00Z"} {
		if got := ticks(t, "* * * * *", from, 120*time.Minute); len(got) != 120 {
			t.Errorf("from %s: %d ticks in 120 minutes", from, len(got))
		}
	}
}

func TestTicks(t *testing.T) {
	const day = 24 * time.Hour
	for _, c := range []struct {
		spec, from string
		within     time.Duration
		want       string
	}{
		{"30 1 * * *", "2026-10-24T12:00:00Z", 2 * day, "Oct 25 01:30 BST, Oct 26 01:30 GMT"},
		{"30 1 * * *", "2026-10-25T01:10:00Z", 2 * day, "Oct 26 01:30 GMT"},
		{"15,45 1 * * *", "2026-03-28T12:00:00Z", 2 * day, "Mar 29 02:00 BST, Mar 30 01:15 BST, Mar 30 01:45 BST"},
		{"30 * * * *", "2026-10-25T00:00:00Z", 3 * time.Hour, "Oct 25 01:30 BST, Oct 25 01:30 GMT, Oct 25 02:30 GMT"},
		{"0 9 13 * fri", "2026-01-08T00:00:00Z", 9 * day, "Jan 9 09:00 GMT, Jan 13 09:00 GMT, Jan 16 09:00 GMT"},
		{"0 0 29 2 *", "2096-03-01T00:00:00Z", 3000 * day, "Feb 29 00:00 GMT"},
		{"@monthly", "2026-03-15T00:00:00Z", 30 * day, "Apr 1 00:00 BST"},
		{"@every 20m", "2026-01-01T00:05:00Z", 40 * time.Minute, "Jan 1 00:20 GMT, Jan 1 00:40 GMT"},
	} {
		if got := strings.Join(ticks(t, c.spec, c.from, c.within), ", "); got != c.want {
			t.Errorf("%s from %s: %s, want %s", c.spec, c.from, got, c.want)
		}
	}
	for _, spec := range []string{"0 0 30 2 *", "TZ=UTC", "61 * * * *", "* * *", "*/0 * * * *", ""} {
		if _, err := Cron(spec, london); err == nil {
			t.Errorf("%q was taken", spec)
		}
	}
}

func TestActiveHours(t *testing.T) {
	c := &Calendar{Zone: london, Except: []string{"2026-07-07"}}
	for _, text := range []string{"MONDAY – fri 9-17.30", "Sat 22:00-02:00"} {
		hours, err := ParseHours(text)
		if err != nil {
			t.Fatal(err)
		}
		c.Hours = append(c.Hours, hours)
	}
	for text, want := range map[string]bool{
		"2026-07-06T07:59:59Z": false,
		"2026-07-06T08:00:00Z": true,
		"2026-07-06T16:29:59Z": true,
		"2026-07-06T16:30:00Z": false,
		"2026-07-07T12:00:00Z": false,
		"2026-07-11T12:00:00Z": false,
		"2026-07-12T00:59:00Z": true,
		"2026-07-12T01:00:00Z": false,
	} {
		if c.Active(at(t, text)) != want {
			t.Errorf("at %s: want %v", text, want)
		}
	}
	for _, text := range []string{"Mon 9am-5pm", "Funday", "Mon 25:00-26:00", "Mon-Tue-Wed"} {
		if _, err := ParseHours(text); err == nil {
			t.Errorf("%q was taken", text)
		}
	}
}
