package aggregate

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/quagmt/udecimal"

	"example.com/weir/internal/record"
)

const (
	// An open row keeps its latest readings whole, since a straggler between two of
	// them can show a reset. Of earlier ones it keeps those on either side of a drop.
	wholeReadings = 256
	firstThinning = 4 * wholeReadings
)

// counter is the column of delta.
type counter struct {
	Call
	readingLists
	field  uint32 // see fieldID
	timed  bool   // the aggregate has a time field
	thinAt int    // a group with this many is thinned

	// result moves billing.billed[index] on.
	billing *billing
	index   int
}

func (c *counter) empty() {
	c.readingLists.empty()
	c.thinAt = firstThinning
}

// add takes a batch's readings in order of time.
func (c *counter) add(group int, v *record.Value, at *stamp) {
	c.readings[group] = append(c.readings[group], reading{*at, *v})
	if len(c.readings[group]) < c.thinAt {
		return
	}
	// More may yet come between the stored readings that are later than this one.
	settled, _ := slices.BinarySearchFunc(c.sorted(group), at, func(r reading, at *stamp) int {
		return compareMoments(&r.stamp, at, c.timed)
	})
	c.thin(group, settled)
	c.thinAt = max(firstThinning, 2*len(c.readings[group]))
}

// compare orders readings. Of those at one moment the greatest is first.
func (c *counter) compare(a, b *reading) int {
	if order := compareMoments(&a.stamp, &b.stamp, c.timed); order != 0 {
		return order
	}
	return cmp.Or(
		record.Compare(&b.value, &a.value),
		cmp.Compare(a.rank&endsSession, b.rank&endsSession),
		cmp.Compare(b.value.Scale, a.value.Scale),
	)
}

// sorted returns a group's readings in order, less those that a greater one of their moment covers.
func (c *counter) sorted(group int) []reading {
	slices.SortFunc(c.readings[group], func(a, b reading) int { return c.compare(&a, &b) })
	c.readings[group] = slices.CompactFunc(c.readings[group], func(a, b reading) bool {
		return compareMoments(&a.stamp, &b.stamp, c.timed) == 0 && !a.ends() && !b.ends()
	})
	return c.readings[group]
}

// thin drops those of a group's first sorted readings that lie on a steady rise. That changes no result.
func (c *counter) thin(group, first int) {
	readings := c.readings[group]
	billed := &c.billing.billed[c.index]
	if first <= wholeReadings {
		return
	}
	kept := readings[:1]
	for i := 1; i < first-wholeReadings; i++ {
		before := &kept[len(kept)-1]
		r := &readings[i]
		next := &readings[i+1]
		rises := record.Compare(&before.value, &r.value) <= 0 && record.Compare(&r.value, &next.value) <= 0
		followsBilled := compareMoments(&before.stamp, &billed.stamp, c.timed) <= 0 &&
			compareMoments(&r.stamp, &billed.stamp, c.timed) >= 0
		if !rises || followsBilled {
			kept = append(kept, *r)
		}
	}
	c.readings[group] = append(kept, readings[first-wholeReadings:]...)
}

func (c *counter) save(dst []byte, group int) []byte {
	c.thin(group, len(c.sorted(group)))
	return appendReadings(dst, c.readings[group])
}

// result bills a group's readings and returns their growth. It leaves out any that the
// counter cannot follow, and returns the first reason for that.
func (c *counter) result(group int) (record.Value, error) {
	readings := c.sorted(group)
	if len(readings) == 0 {
		return record.Value{}, nil
	}
	var flaw error
	sum := exactSum{ints: c.Type == record.Int, digits: new(words).newColumn()}
	sum.cells = []sumCell{{tag: record.TagDecimal}}
	sum.digits.grow()
	for i := range readings {
		growth, err := c.follow(c.billing, &readings[i])
		if growth.Type != record.Null {
			sum.add(0, &growth, nil)
		}
		flaw = cmp.Or(flaw, err)
	}
	total, err := sum.result(0)
	return total, cmp.Or(err, flaw)
}

// follow moves the counter on to a reading if that adds to it, and returns the growth.
func (c *counter) follow(b *billing, r *reading) (record.Value, error) {
	growth, err := c.growth(b, &b.billed[c.index], r)
	if growth.Type != record.Null {
		b.moveOn(c.index, *r, c.timed)
	}
	return growth, err
}

// growth returns what the counter grew by from one reading to another.
// That is null if the first covers the second, or if there is no telling.
func (c *counter) growth(b *billing, last, r *reading) (none record.Value, _ error) {
	v := r.value.Decimal()
	switch {
	case v.IsNeg():
		return none, fmt.Errorf("counter: %s is %s, and a counter cannot be below 0; correct it or write it off",
			c.Argument, r.value)
	case last.value.Type == record.Null || b.endsBetween(last, r.time):
		return r.value, nil
	}
	was := last.value.Decimal()
	order := compareMoments(&r.stamp, &last.stamp, c.timed)
	rise := v.Sub(was)
	switch {
	case order < 0:
		return none, c.checkStraggler(b, r)
	case order == 0 && last.ends() && !r.ends():
		return none, nil
	case !c.timed && last.ends() && !rise.IsZero():
		return none, fmt.Errorf("counter: %s is %s, and another record of the batch ends the session at %s; "+
			"give the aggregate a time_field, or replay this one as a session of its own",
			c.Argument, r.value, last.value)
	case !rise.IsNeg():
		return record.DecimalValue(rise), nil
	case order == 0 && (last.ends() || !r.ends()):
		return none, nil
	case !belowHalf(&r.value, &last.value):
		return none, fmt.Errorf("counter: %s falls from %s to %s, and only a drop below half is a reset; "+
			"write it off, or if the counter did begin again, send a reading of 0 dated just before it "+
			"and then replay it; once a later reading has been billed that adds nothing, "+
			"and the %[2]s must be billed by hand", c.Argument, last.value, r.value)
	case c.wraps(&last.value, &r.value):
		return record.DecimalValue(rise.Add(c.Parameter.Decimal())), nil
	}
	return r.value, nil
}

// Growth returns what a call of delta has taken its counter to grow by, between two readings that it has accepted.
func (c Call) Growth(last, next record.Value) udecimal.Decimal {
	rise := next.Decimal().Sub(last.Decimal())
	switch {
	case !rise.IsNeg():
		return rise
	case (&counter{Call: c}).wraps(&last, &next):
		return rise.Add(c.Parameter.Decimal())
	}
	return next.Decimal()
}

// A counter that grows by more than this between two readings is most unlikely to wrap to exactly 0.
var mostGrowthToZero = udecimal.MustFromInt64(1<<16, 0)

// wraps reports whether a drop is a wrap, and not a reset. A counter wraps from the upper half of its range.
// One that has gone beyond its range has a high part, as RADIUS Gigawords are, and so does not wrap.
func (c *counter) wraps(last, v *record.Value) bool {
	if c.Parameter.Type == record.Null || belowHalf(last, &c.Parameter) {
		return false
	}
	left := c.Parameter.Decimal().Sub(last.Decimal())
	return left.IsPos() && (!isZero(v) || left.Cmp(mostGrowthToZero) <= 0)
}
