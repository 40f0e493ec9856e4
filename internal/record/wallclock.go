package record

import (
	"fmt"
	"time"
)

// RepeatedHour says how to read a time that the clocks show twice, as they go back.
type RepeatedHour uint8

// By default such a time is refused.
const (
	FirstHour RepeatedHour = iota + 1
	LastHour
)

// RepeatedHours has the choices by name.
var RepeatedHours = map[string]RepeatedHour{"first": FirstHour, "last": LastHour}

// RepeatedError is a time that the clocks of its zone showed twice.
type RepeatedError struct {
	cell string
	zone *time.Location
}

func (e *RepeatedError) Error() string {
	return fmt.Sprintf("%s came twice in %s, where the clocks went back; "+
		"set the field's repeated_hour to first or last, "+
		"or read its offset with %%z or its abbreviation with %%Z", e.cell, e.zone)
}

// instants returns the first and the last time at which a zone's clocks showed wall,
// which is given as UTC. If they skipped it, ok is false and both are when they did.
func instants(wall time.Time, zone *time.Location) (first, last time.Time, ok bool) {
	const day = 24 * time.Hour
	offsetAt := func(t time.Time) time.Duration {
		_, seconds := t.In(zone).Zone()
		return time.Duration(seconds) * time.Second
	}
	before := offsetAt(wall.Add(-day))
	after := offsetAt(wall.Add(day))
	first, last = wall.Add(-before), wall.Add(-after)
	if before == after {
		return first, last, true
	}
	switch firstHolds, lastHolds := offsetAt(first) == before, offsetAt(last) == after; {
	case firstHolds && lastHolds:
		return first, last, true
	case firstHolds:
		return first, first, true
	case lastHolds:
		return last, last, true
	}
	change, _ := first.In(zone).ZoneBounds()
	return change, change, false
}

// inZone reads a wall time in the field's zone. A date alone is the start of its day,
// even where the clocks change at midnight.
func (p *Parser) inZone(cell []byte, wall time.Time, dateOnly bool) (time.Time, error) {
	if p.Zone == nil {
		return wall, nil
	}
	first, last, ok := instants(wall, p.Zone)
	switch {
	case dateOnly:
		return first, nil
	case !ok:
		return wall, fmt.Errorf("%s does not exist in %s, where the clocks skipped it; check the field's zone",
			Quote(cell), p.Zone)
	case first.Equal(last) || p.RepeatedHour == FirstHour:
		return first, nil
	case p.RepeatedHour == LastHour:
		return last, nil
	}
	return wall, &RepeatedError{Quote(cell), p.Zone}
}

// underAbbreviation reads a wall time such as 02:10 CET. Zones share abbreviations,
// so it must be one that the field's zone had at that time.
func (p *Parser) underAbbreviation(cell []byte, wall time.Time, abbreviation string) (time.Time, error) {
	if abbreviation == "UTC" || abbreviation == "GMT" {
		return wall, nil
	}
	if p.Zone == nil {
		return wall, fmt.Errorf(
			"%s is in %s, and zones share abbreviations; set the field's zone, such as Europe/Berlin",
			Quote(cell), abbreviation)
	}
	first, last, ok := instants(wall, p.Zone)
	firstName, _ := first.In(p.Zone).Zone()
	lastName, _ := last.In(p.Zone).Zone()
	switch {
	case !ok || (firstName == abbreviation && lastName == abbreviation):
		return p.inZone(cell, wall, false)
	case firstName == abbreviation:
		return first, nil
	case lastName == abbreviation:
		return last, nil
	}
	return wall, fmt.Errorf("%s is in %s, and %s was in %s at that time; check the field's zone",
		Quote(cell), abbreviation, p.Zone, firstName)
}
