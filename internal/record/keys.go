package record

import "slices"

// Keys is the packed keys of some rows.
type Keys struct {
	text []byte
	ends []int32 // after a 0

	strings [][][]byte // the texts of the fields that have nothing else
}

// Reset drops all keys.
func (k *Keys) Reset() { k.text, k.ends = k.text[:0], append(k.ends[:0], 0) }

// Pack replaces the keys with those of some rows.
func (k *Keys) Pack(c *Chunk, rows Rows, slots []int) {
	k.Reset()
	k.strings = k.strings[:0]
	for _, slot := range slots {
		if tag, same := c.Vectors[slot].SameTag(rows); same && tag == TagString {
			k.strings = append(k.strings, c.Vectors[slot].texts)
		}
	}
	for len(rows) > 0 {
		if len(k.strings) == len(slots) {
			rows = rows[k.packShortStrings(rows):]
		}
		if len(rows) > 0 {
			k.Add(c, int(rows[0]), slots, nil)
			rows = rows[1:]
		}
	}
}

// packShortStrings adds keys for as long as all their fields are such, and there is room. It returns how many.
func (k *Keys) packShortStrings(rows Rows) (done int) {
	const most = 2 * wordsBytes
	k.ends = slices.Grow(k.ends, len(rows))
	text, ends, fields := k.text[:cap(k.text)], k.ends[len(k.ends):][:len(rows)], k.strings
	at, last := len(k.text), len(text)-(1+most)*len(fields)-shortText
keys:
	for ; done < len(rows) && at <= last; done++ {
		end := at
		for _, texts := range fields {
			field := texts[rows[done]]
			if len(field) > most || cap(field) < most {
				break keys
			}
			to, from := (*[1 + most]byte)(text[end:]), (*[most]byte)(field[:most])
			to[0] = tagString + byte(len(field))
			*(*[wordsBytes]byte)(to[1:]) = [wordsBytes]byte(from[:])
			*(*[wordsBytes]byte)(to[1+wordsBytes:]) = [wordsBytes]byte(from[wordsBytes:])
			end += 1 + len(field)
		}
		at, ends[done] = end, int32(end)
	}
	k.text, k.ends = text[:at], k.ends[:len(k.ends)+done]
	return done
}

// Add adds the key of one row, followed by some bytes.
func (k *Keys) Add(c *Chunk, i int, slots []int, more []byte) {
	k.text = slices.Grow(append(c.appendFields(k.text, i, slots, asKey), more...), shortText)
	k.ends = append(k.ends, int32(len(k.text)))
}

// Len is how many there are.
func (k *Keys) Len() int { return len(k.ends) - 1 }

// At returns one of them. Its capacity has room for 32 bytes.
func (k *Keys) At(n int) []byte { return k.text[k.ends[n]:k.ends[n+1]] }
