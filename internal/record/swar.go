package record

import (
	"encoding/binary"
	"math/bits"
)

// The usual timestamps are read, and numbers written, eight bytes at a time. Whatever these
// functions decline goes to the general parsers, which also word the errors.

const ones = 0x0101010101010101

// areDigits reports whether each byte of a word is 0 to 9. The caller has taken '0' away from each by
// exclusive or.
func areDigits(word uint64) bool { return (word|(word+6*ones))&(0xf0*ones) == 0 }

// appendShortNumber appends up to eight digits, of which fewer than eight are after the point.
func appendShortNumber(dst []byte, n uint32, places int) []byte {
	word := uint64(n/10000) | uint64(n%10000)<<32
	hundreds := word * 10486 >> 20 & 0x0000007f0000007f
	word = hundreds | (word-100*hundreds)<<16
	tens := word * 103 >> 10 & 0x000f000f000f000f
	word = tens | (word-10*tens)<<8
	zeros := min(bits.TrailingZeros64(word)>>3, 7-places)
	word |= '0' * ones
	end := len(dst) + 8 - places - zeros
	dst = binary.LittleEndian.AppendUint64(dst, word>>(8*zeros&63))[:end]
	if places == 0 {
		return dst
	}
	return binary.LittleEndian.AppendUint64(append(dst, '.'), word>>((64-8*places)&63))[:end+1+places]
}

// February has 28, so that the general parser decides on leap days.
var monthDays = [13]uint64{1: 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}

// plainClock reads the 15:04:05 of a plain timestamp, as seconds.
func plainClock(cell []byte) (seconds int64, ok bool) {
	clock := binary.LittleEndian.Uint64(cell[11:]) ^ 0x30303a30303a3030 // 00:00:00
	ok = areDigits(clock) && clock&0x0000ff0000ff0000 == 0
	clock = clock*10 + clock>>8 // each byte now holds itself and the next as a number
	hour, minute, second := clock&0xff, clock>>24&0xff, clock>>48&0xff
	return int64(hour*3600 + minute*60 + second), ok && hour < 24 && minute < 60 && second < 60
}

// plainTimestamp reads the first 19 bytes of a cell as 2006-01-02T15:04:05 in UTC, with a T or a space.
func plainTimestamp(cell []byte) (seconds int64, ok bool) {
	date := binary.LittleEndian.Uint64(cell) ^ 0x2d30302d30303030 // 0000-00-
	days := uint64(binary.LittleEndian.Uint16(cell[8:]) ^ 0x3030)
	clock, ok := plainClock(cell)
	if !ok || !areDigits(date) || !areDigits(days) ||
		date&0xff0000ff00000000 != 0 || (cell[10] != 'T' && cell[10] != ' ') {
		return 0, false
	}
	date = date*10 + date>>8
	year := date&0xff*100 + date>>16&0xff
	month := date >> 40 & 0xff
	day := days&0xff*10 + days>>8
	if year == 0 || month > 12 || day-1 >= monthDays[month] {
		return 0, false
	}
	if month < 3 { // years start in March here, which puts the leap day last
		year, month = year-1, month+12
	}
	const daysTo1970 = 719469
	days = 365*year + year/4 - year/100 + year/400 + (153*(month-3)+2)/5 + day
	return (int64(days)-daysTo1970)*86400 + clock, true
}
