package aggregate

import (
	"testing"
	"time"
)

// Anchors lie in and around the hours that the clocks repeat and skip.
func TestAnchoredWindowsFollowEachOtherAtTheirFullLength(t *testing.T) {
	for _, name := range []string{"America/New_York", "Europe/Berlin", "Australia/Lord_Howe"} {
		zone, _ := time.LoadLocation(name)
		for minutes := 0; minutes <= 210; minutes += 15 {
			for _, w := range []Window{{Months: 1}, {Length: day}, {Length: 3 * time.Hour}} {
				w.Zone, w.Anchor = zone, time.Date(2026, 2, 1, 0, minutes, 0, 0, zone)
				least := max(w.Length, time.Duration(w.Months)*28*day) - time.Hour
				for at := w.Anchor; at.Year() == 2026; {
					got := w.around(at)
					if !got.start.Equal(at) || got.end.Sub(at) < least || w.around(got.end.Add(-1)) != got || w.around(at.Add(45*time.Minute)) != got {
						t.Fatalf("%s from %s: at %s the window is %v", &w, w.Anchor, at, got)
					}
					at = got.end
				}
			}
		}
	}
}
