package profiles

import (
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"example.com/weir/internal/record"
)

// Window cuts time into periods of a zone. Either Length or Months is set.
// With no anchor they follow the calendar, so they divide a day or a year, or are whole days.
type Window struct {
	Length time.Duration // on the wall clock
	Months int
	Zone   *time.Location
	// Anchor is the time from which periods count, or AnchorField the field that has it.
	Anchor      time.Time
	AnchorField Ref
}

var months = regexp.MustCompile(`^(\d{1,2}) ?(mo|y)$`)

func (n node) window() *Window {
	w := &Window{Zone: time.UTC}
	if n.isText() {
		n.readWindowSize(w, false)
		return w
	}
	var anchor *node
	n.read(keys{
		"size":   func(size node) { size.readWindowSize(w, n.has("anchor")) },
		"zone":   func(n node) { w.Zone = n.zone() },
		"anchor": func(n node) { anchor = &n; n.shape.noteText() },
	}, "size")
	if anchor != nil {
		anchor.readAnchor(w)
	}
	return w
}

func (n node) readWindowSize(w *Window, anchored bool) {
	const day = 24 * time.Hour
	m := months.FindStringSubmatch(strings.ToLower(n.text()))
	if m == nil {
		w.Length = n.duration(time.Second)
		if w.Length > 0 && day%w.Length != 0 && w.Length%day != 0 {
			n.failf("%s neither divides a day nor is a number of days; write a size such as 15m, 1h, 1d, 1w or 1mo",
				n.text())
		}
		return
	}
	w.Months, _ = strconv.Atoi(m[1]) // at most 2 digits
	if m[2] == "y" {
		w.Months *= 12
	}
	if w.Months == 0 || (12%w.Months != 0 && !anchored) {
		n.failf("%s does not divide a year", n.text())
	}
}

// readAnchor takes what starts with a digit for a date, and anything else for a field.
func (n node) readAnchor(w *Window) {
	n.shape.describe("A date, such as 2026-01-17, or a field that has one.")
	text := n.text()
	if text == "" || !unicode.IsDigit(rune(text[0])) {
		w.AnchorField = n.ref()
		return
	}
	var date record.Value
	parser := record.Parser{Type: record.Timestamp, Zone: w.Zone}
	if err := parser.Parse([]byte(text), &date); err != nil {
		n.failf("%q is neither a date, such as 2026-01-17, nor a field", text)
	}
	w.Anchor = date.Time()
}
