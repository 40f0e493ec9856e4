package record

import (
	"fmt"
	"time"

	"github.com/quagmt/udecimal"
)

// epochUnit is a layout that counts from 1970.
type epochUnit struct {
	layout, name string
	perSecond    int64
}

var epochUnits = [...]epochUnit{
	{"unix", "seconds", 1},
	{"unix_ms", "milliseconds", 1e3},
	{"unix_us", "microseconds", 1e6},
	{"unix_ns", "nanoseconds", 1e9},
}

// The years 1990 to 2099. A count falls in them in at most one unit. In a smaller
// unit it is in the first weeks of 1970, and in a larger one beyond the year 9999.
const likelyFrom, likelyUntil = 631152000, 4102444800

func epochUnitOf(layout string) *epochUnit {
	for i := range epochUnits {
		if epochUnits[i].layout == layout {
			return &epochUnits[i]
		}
	}
	return nil
}

// UnitError is a count since 1970 that seems to be in another unit than its layout's.
type UnitError struct {
	cell   string
	likely *epochUnit
	given  *epochUnit
}

func (e *UnitError) Error() string {
	return fmt.Sprintf("%s looks like %s since 1970, and the layout is for %s; for %s the layout is %s",
		e.cell, e.likely.name, e.given.name, e.likely.name, e.likely.layout)
}

// checkUnit refuses a count that would be a likely date in another unit. One that is likely in no unit
// passes, such as the 0 that stands for never.
func (u *epochUnit) checkUnit(cell []byte, count int64) error {
	for i := range epochUnits {
		likely := &epochUnits[i]
		seconds := count / likely.perSecond
		if seconds < likelyFrom || seconds >= likelyUntil {
			continue
		}
		if likely == u {
			return nil
		}
		return &UnitError{Quote(cell), likely, u}
	}
	return nil
}

// parseEpoch reads a count of seconds, or of a smaller unit, since 1970.
func (p *Parser) parseEpoch(cell []byte, u *epochUnit) (time.Time, error) {
	var n Value
	if (&Parser{Type: Decimal}).parseExact(cell, &n) != nil {
		return time.Time{}, p.notInLayout(cell)
	}
	whole, fraction := udecimal.Parts(n.Decimal())
	count, err := whole.Int64()
	if err != nil {
		return time.Time{}, p.notInLayout(cell)
	}
	if !p.Literal && dropsDigits(cell) {
		return time.Time{}, fmt.Errorf("%s is not a whole timestamp: %s", Quote(cell), exponentAdvice)
	}
	nanosEach := 1e9 / u.perSecond
	nanos, _ := fraction.Mul64(uint64(nanosEach)).Int64() // below 1e9
	return time.Unix(count/u.perSecond, count%u.perSecond*nanosEach+nanos), u.checkUnit(cell, count)
}
