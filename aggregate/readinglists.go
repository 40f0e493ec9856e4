package aggregate

import (
	"slices"

	"example.com/weir/internal/base/codec"
)

// readingLists is what a counter or a level keeps of its open rows. It holds those of one key
// at a time, each as its readings, since a straggler can yet come between any two.
type readingLists struct {
	readings [][]reading // by group
}

func (l *readingLists) sizeBytes() int { return 0 }
func (l *readingLists) empty()         { l.readings = l.readings[:0] }

func (l *readingLists) grow() {
	n := len(l.readings)
	l.readings = slices.Grow(l.readings, 1)[:n+1]
	l.readings[n] = l.readings[n][:0]
}

// appendReadings writes what merge reads.
func appendReadings(dst []byte, readings []reading) []byte {
	dst = codec.AppendInt(dst, len(readings))
	for i := range readings {
		dst = readings[i].append(dst)
	}
	return dst
}

func (l *readingLists) merge(group int, src []byte) ([]byte, error) {
	r := newReader(src)
	for n := r.Int(); n > 0 && !r.Damaged; n-- {
		l.readings[group] = append(l.readings[group], r.reading())
	}
	return r.Rest, r.err()
}
