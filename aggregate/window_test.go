package aggregate

import (
	"math/rand/v2"
	"testing"
	"time"
	_ "time/tzdata"
)

func zone(t *testing.T, name string) *time.Location {
	t.Helper()
	location, err := time.LoadLocation(name)
	if err != nil {
		t.Fatal(err)
	}
	return location
}

func TestWindowsFollowTheWallClock(t *testing.T) {
	for _, c := range []struct {
		zone           string
		window         Window
		at, start, end string
	}{
		{
			"Europe/Berlin", Window{Length: day}, "2026-03-29T12:00:00+02:00", "2026-03-29T00:00:00+01:00",
			"2026-03-30T00:00:00+02:00",
		},
		{
			"Europe/Berlin", Window{Length: day}, "2026-10-25T12:00:00+01:00", "2026-10-25T00:00:00+02:00",
			"2026-10-26T00:00:00+01:00",
		},
		{
			"Europe/Berlin", Window{Length: time.Hour}, "2026-10-25T02:30:00+02:00", "2026-10-25T02:00:00+02:00",
			"2026-10-25T02:00:00+01:00",
		},
		{
			"Europe/Berlin", Window{Length: time.Hour}, "2026-10-25T02:30:00+01:00", "2026-10-25T02:00:00+01:00",
			"2026-10-25T03:00:00+01:00",
		},
		{
			"Europe/Berlin", Window{Length: 7 * day}, "2026-03-29T12:00:00+02:00", "2026-03-23T00:00:00+01:00",
			"2026-03-30T00:00:00+02:00",
		},
		{
			"Asia/Kathmandu", Window{Length: time.Hour}, "2026-01-01T10:10:00+05:45", "2026-01-01T10:00:00+05:45",
			"2026-01-01T11:00:00+05:45",
		},
		{
			"America/New_York", Window{Months: 1}, "2028-02-29T23:59:59-05:00", "2028-02-01T00:00:00-05:00",
			"2028-03-01T00:00:00-05:00",
		},
		{
			"America/New_York", Window{Months: 3}, "2040-12-31T12:00:00-05:00", "2040-10-01T00:00:00-04:00",
			"2041-01-01T00:00:00-05:00",
		},
		// A day with no midnight, and one with two.
		{
			"America/Havana", Window{Length: day}, "2026-03-08T12:00:00-04:00", "2026-03-08T01:00:00-04:00",
			"2026-03-09T00:00:00-04:00",
		},
		{
			"America/Havana", Window{Length: day}, "2026-11-01T12:00:00-05:00", "2026-11-01T00:00:00-04:00",
			"2026-11-02T00:00:00-05:00",
		},
	} {
		c.window.Zone = zone(t, c.zone)
		at, err := time.Parse(time.RFC3339, c.at)
		if err != nil {
			t.Fatal(err)
		}
		got := c.window.around(at)
		if start, end := got.start.In(c.window.Zone).Format(time.RFC3339), got.end.In(c.window.Zone).Format(time.RFC3339); start != c.start || end != c.end {
			t.Errorf("%s at %s: from %s to %s, want %s to %s", &c.window, c.at, start, end, c.start, c.end)
		}
	}
}

func TestWindowsLeaveNoGapAndNeverOverlap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	sizes := []Window{
		{Length: 15 * time.Minute}, {Length: 40 * time.Minute}, {Length: time.Hour}, {Length: 2 * time.Hour},
		{Length: day}, {Length: 7 * day}, {Months: 1}, {Months: 12},
	}
	for _, name := range []string{"Europe/Berlin", "America/Havana", "America/Santiago", "Australia/Lord_Howe", "Pacific/Apia", "Africa/Casablanca"} {
		location := zone(t, name)
		for range 2000 {
			w := sizes[random.IntN(len(sizes))]
			w.Zone = location
			change, _ := time.Date(2008+random.IntN(40), 1, random.IntN(365), 0, 0, 0, 0, location).ZoneBounds()
			at := change.Add(time.Duration(random.IntN(37)-18) * 10 * time.Minute)
			got := w.around(at)
			if !got.holds(at) || w.around(got.start) != got || w.around(got.end.Add(-1)) != got || !w.around(got.end).start.Equal(got.end) {
				t.Fatalf("%s at %s: %v, and then %v", &w, at, got, w.around(got.end))
			}
		}
	}
}
