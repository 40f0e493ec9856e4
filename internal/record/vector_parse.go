package record

import (
	"encoding/binary"

	"example.com/weir/internal/base/simd"
)

// ParseAll reads the usual cells into a vector, as Parse would. It appends the rows of the others to rest.
func (p *Parser) ParseAll(cells [][]byte, to *Vector, rest Rows) Rows {
	switch {
	case p.Type <= String:
		tags := to.Tags[:len(cells)]
		copy(to.Texts(), cells)
		for i, cell := range cells {
			tags[i] = TagString * Tag(min(len(cell), 1))
		}
		return rest
	case p.Type == Int || p.Type == Decimal:
		return p.parseNumbers(cells, to, rest)
	case p.Type == Timestamp && p.Layout == "":
		return p.parseTimestamps(cells, to, rest)
	}
	return append(rest, allRows[:len(cells)]...)
}

func (p *Parser) parseNumbers(cells [][]byte, to *Vector, rest Rows) Rows {
	tag, mostPlaces := TagDecimal, MaxPlaces
	if p.Type == Int {
		tag, mostPlaces = TagInt, 0
	}
	if simd.Decimals(cells, p.decimalMark(), tag, mostPlaces, to.Numbers(), to.Tags) == 0 {
		return rest
	}
	for i, cell := range cells {
		if len(cell) == 0 {
			to.Tags[i] = TagNull
		} else if to.Tags[i] == simd.Declined {
			rest = append(rest, uint16(i))
		}
	}
	return rest
}

func (p *Parser) parseTimestamps(cells [][]byte, to *Vector, rest Rows) Rows {
	tags, numbers := to.Tags[:len(cells)], to.Numbers()[:len(cells)]
	var day plainDay
	for i, cell := range cells {
		ok := (len(cell) == 20 && cell[19] == 'Z') || (len(cell) == 19 && p.Zone == nil)
		if ok {
			tags[i] = TagSecond
			numbers[i], ok = day.timestamp(cell)
		}
		if !ok {
			rest = append(rest, uint16(i))
		}
	}
	return rest
}

// plainDay is the date of the last plain timestamp, which the next one mostly shares.
type plainDay struct {
	text    [2]uint64 // its first eight bytes, and the eight that end with the T
	seconds int64
}

// timestamp is plainTimestamp.
func (d *plainDay) timestamp(cell []byte) (seconds int64, ok bool) {
	text := [2]uint64{binary.LittleEndian.Uint64(cell), binary.LittleEndian.Uint64(cell[3:])}
	clock, ok := plainClock(cell)
	if text[0] == d.text[0] && text[1] == d.text[1] && text[0] != 0 {
		return d.seconds + clock, ok
	}
	if seconds, ok = plainTimestamp(cell); ok {
		d.text, d.seconds = text, seconds-clock
	}
	return seconds, ok
}
