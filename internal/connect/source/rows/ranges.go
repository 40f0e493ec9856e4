package rows

import (
	"slices"
	"time"
)

const (
	// A range is what is read again for one late row.
	rangeRows = 50_000
	// All are counted in one query. Beyond this many, old ones are joined.
	mostRanges = 256
)

// cursorRange is the rows whose cursor is above that of the range before, and up to its own.
type cursorRange struct {
	Through string    `json:"through"`
	Rows    int64     `json:"rows"` // when it was last read
	ReadAt  time.Time `json:"read_at"`
	GrewAt  time.Time `json:"grew_at"`
}

// ranges is all that has been read, in order. Only the server can compare their cursors.
type ranges struct {
	Floor *string       `json:"floor,omitempty"` // up to which nothing is looked at any more
	All   []cursorRange `json:"all,omitempty"`
}

// before returns the bound below a range, or with the count of them, above the last. Nil is none.
func (r *ranges) before(index int) *string {
	if index == 0 {
		return r.Floor
	}
	return new(r.All[index-1].Through)
}

// through returns the highest cursor that has been read, if any has.
func (r *ranges) through() string {
	if top := r.before(len(r.All)); top != nil {
		return *top
	}
	return ""
}

func (r *ranges) bounds() (all []string) {
	for _, one := range r.All {
		all = append(all, one.Through)
	}
	return all
}

// cutter cuts rows that come in order into ranges.
type cutter struct {
	all   []cursorRange
	blank cursorRange // that a new one starts as
	last  []byte      // the cursor of the last row
	begun bool
}

func (c *cutter) add(cursor []byte) {
	n := len(c.all)
	if n == 0 || (c.all[n-1].Rows >= rangeRows && string(cursor) != string(c.last)) {
		c.all = append(c.cut(), c.blank)
		n++
	}
	c.all[n-1].Rows++
	c.last, c.begun = append(c.last[:0], cursor...), true
}

// cut returns the ranges so far. More rows may follow that have the cursor of the last.
func (c *cutter) cut() []cursorRange {
	if c.begun {
		last := &c.all[len(c.all)-1]
		last.Through, last.GrewAt = string(c.last), c.blank.GrewAt
	}
	return c.all
}

// joined returns no more than mostRanges. It joins the smallest neighbours, and leaves the last alone.
func joined(all []cursorRange) []cursorRange {
	for len(all) > mostRanges {
		least := 0
		for i := range len(all) - 2 {
			if all[i].Rows+all[i+1].Rows < all[least].Rows+all[least+1].Rows {
				least = i
			}
		}
		a, b := all[least], &all[least+1]
		b.Rows += a.Rows
		b.ReadAt = slices.MinFunc([]time.Time{a.ReadAt, b.ReadAt}, time.Time.Compare)
		b.GrewAt = slices.MaxFunc([]time.Time{a.GrewAt, b.GrewAt}, time.Time.Compare)
		all = slices.Delete(all, least, least+1)
	}
	return all
}

// due returns which ranges are to be read again, given their counts as they are now: those whose counts have
// changed, the newest, and for as many rows as a few ranges have, those that have waited longest. Only reading
// shows a row that has changed, or one that came as another went.
func (r *ranges) due(counts []int64) []bool {
	due, order := make([]bool, len(r.All)), make([]int, len(r.All))
	for i := range r.All {
		due[i], order[i] = counts[i] != r.All[i].Rows || i == len(r.All)-1, i
	}
	slices.SortStableFunc(order, func(a, b int) int { return r.All[a].ReadAt.Compare(r.All[b].ReadAt) })
	left := int64(2 * rangeRows)
	for _, i := range order {
		if !due[i] && left > 0 {
			due[i], left = true, left-counts[i]
		}
	}
	return due
}

// retire stops looking at the first ranges, as far as they have had no new row since some time.
func (r *ranges) retire(since time.Time) {
	for len(r.All) > 0 && r.All[0].GrewAt.Before(since) {
		r.Floor, r.All = new(r.All[0].Through), r.All[1:]
	}
}
