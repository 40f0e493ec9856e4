package correction

import (
	"slices"
)

// Once a record takes another's place, a pass shows all records that have had the key up to then. From those it
// follows which of them should claim it, whatever earlier passes and corrections have taken to be so.

type contested struct{ stage, key string }

// judgeRivals returns the claims that stand, of those that a pass has found.
func (c *claims) judgeRivals(found []*claim) (standing []*claim, _ error) {
	byKey, since := map[contested][]*claim{}, c.first
	for _, one := range found {
		if one.Rival == nil {
			standing = append(standing, one)
			continue
		}
		key := contested{one.Stage, string(one.Rival.Key)}
		byKey[key] = append(byKey[key], one)
		if one.Met {
			since = min(since, one.Since)
		}
	}
	for number := max(since, c.catalog.Head.HistoryFrom); number < c.first; number++ {
		b, err := c.batch(number)
		if err != nil {
			return nil, err
		}
		earlier, err := claimsIn(c.catalog, c.history, b)
		if err != nil {
			return nil, err
		}
		for _, one := range earlier {
			if one.Rival == nil || (!one.Met && !one.Rival.Passive) {
				continue
			}
			if key := (contested{one.Stage, string(one.Rival.Key)}); byKey[key] != nil {
				byKey[key] = append(byKey[key], one)
			}
		}
	}
	for _, rivals := range byKey {
		slices.SortFunc(rivals, compareClaims)
		standing = append(standing, c.judge(rivals)...)
	}
	return standing, nil
}

// judge takes the records of one key, in order.
func (c *claims) judge(rivals []*claim) (standing []*claim) {
	var holder *claim
	for _, r := range rivals {
		switch {
		case !r.Met && !r.Rival.Passive: // it has met a holder that this pass has let count
			if !r.Rival.Yields {
				standing = append(standing, r)
			}
		case r.Met && !c.catalog.Head.HasHistory(r.Since): // whose place it took is forgotten
			standing = append(standing, r)
		case holder == nil:
		case r.Rival.Displaces(holder.Rival):
			r.Met, r.Since, r.Rival.Passive = true, holder.batch, false
			standing = append(standing, r)
		default:
			continue
		}
		holder = r
	}
	return slices.DeleteFunc(standing, func(r *claim) bool { return r.batch < c.first })
}
