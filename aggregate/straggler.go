package aggregate

import (
	"fmt"
	"slices"

	"example.com/weir/internal/record"
)

// A straggler that is older than a billed reading adds nothing. That is right only if it
// lies on a rise that was billed, so a key keeps the latest places where its counter fell.
// An older straggler is held to the oldest of them.
const keptDrops = 4

// drop is two billed readings in a row, of which the second is lower: a reset, a wrap or a new session.
type drop struct {
	counter       int // its index in billing.billed
	before, after reading
}

// moveOn makes a reading a counter's latest billed one.
func (b *billing) moveOn(counter int, to reading, timed bool) {
	from := b.billed[counter]
	b.billed[counter] = to
	// With no time field, no record is older than a billed one.
	if !timed || from.value.Type == record.Null || record.Compare(&to.value, &from.value) >= 0 {
		return
	}
	var kept []int // the places of this counter's drops
	for i := range b.drops {
		if b.drops[i].counter == counter {
			kept = append(kept, i)
		}
	}
	if len(kept) == keptDrops {
		b.drops = slices.Delete(b.drops, kept[0], kept[0]+1)
	}
	b.drops = append(b.drops, drop{counter, from, to})
}

// checkStraggler returns an error if a reading that is older than the latest billed one shows unbilled growth.
func (c *counter) checkStraggler(b *billing, r *reading) error {
	next := &b.billed[c.index]
	for i := range b.drops {
		d := &b.drops[i]
		if d.counter != c.index || r.time.After(d.after.time) {
			continue
		}
		if !r.time.After(d.before.time) {
			next = &d.before
			break
		}
		order := record.Compare(&r.value, &d.before.value)
		onWayToWrap := order > 0 && c.wraps(&d.before.value, &d.after.value) && c.wraps(&r.value, &d.after.value)
		if order == 0 || onWayToWrap {
			return nil
		}
		next = &d.after
		break
	}
	if record.Compare(&r.value, &next.value) <= 0 {
		return nil
	}
	return fmt.Errorf("counter: %s is %s, and its reading of %s, which has been billed, is only %s, "+
		"so its rows may fall short; bill what they lack by hand, and write it off",
		c.Argument, r.value, record.TimeValue(next.time), next.value)
}
