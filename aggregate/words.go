package aggregate

// words holds a number for each group and each of some columns. A group's lie side by
// side, so that a record waits for memory once for all its counts and sums.
type words struct {
	all    []int64
	stride int // how many columns there are
}

// wordColumn is one of those.
type wordColumn struct {
	*words
	offset int
}

func (w *words) newColumn() wordColumn {
	w.stride++
	return wordColumn{w, w.stride - 1}
}

func (c wordColumn) of(group int) *int64 { return &c.all[group*c.stride+c.offset] }

// grow is done by the first column for all.
func (c wordColumn) grow() {
	if c.offset == 0 {
		end := len(c.all) + c.stride
		c.all = withRoom(c.all, c.stride)[:end]
		clear(c.all[end-c.stride:])
	}
}

func (c wordColumn) empty() { c.all = c.all[:0] }

func (c wordColumn) sizeBytes() int { return 12 * len(c.all) / c.stride } // with room to grow
