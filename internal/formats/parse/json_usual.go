package parse

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
)

// Most JSON records have the same keys as the one before, in the same order and with the same spaces.
// So a key remembers the text that led up to each of its members' values, and one comparison reads it all.

// lead is the text from the end of one value to the start of the next: a comma or a brace, a name and a colon.
type lead struct {
	text []byte
	key  *jsonKey // nil for one that no column needs
	// inside is what an object there is read by: the key, or else one that leads to no column.
	inside *jsonKey
	// The first bytes of text, and which bits of those count.
	words, masks [2]uint64
}

// A place in an object remembers this many leads, for records of several kinds.
const leadsPerPlace = 4

// An object that is nested deeper, or has more members, is left to Scan.
const usualDepth, usualMembers = 4, 256

func newLead(text []byte, key *jsonKey) lead {
	l := lead{text: slices.Clone(text), key: key, inside: key}
	if key == nil || key.children == nil {
		l.inside = &jsonKey{column: -1}
	}
	for i, c := range text[:min(len(text), 16)] {
		l.words[i/8] |= uint64(c) << (i % 8 * 8)
		l.masks[i/8] |= 0xff << (i % 8 * 8)
	}
	return l
}

// scanUsualJSON takes lines that are an object with no escape, and no array.
func (s *Scanner) scanUsualJSON(j *jsonSplitter, r *Records) {
	// What follows a line may be looked at, so the last ones are left to Scan.
	const spare = 16
	for !r.Full() && !j.surplus && s.isValid() {
		size := bytes.IndexByte(s.data, s.layout.Newline)
		if size <= 0 || size > s.maxRecordBytes || size+spare > len(s.data) || s.data[0] != '{' {
			return
		}
		for _, column := range r.columns {
			r.cells[column][r.Len] = nil
		}
		line := trimNewline(s.data[:size])
		j.filled++
		if end := j.readUsual(&j.root, 0, s.data[:size+spare], 0, r); end != len(line) {
			return
		}
		r.raws[r.Len], r.Lines[r.Len] = line, s.nextLine
		r.Len++
		s.nextLine++
		s.data = s.data[size+1:]
	}
}

// readUsual is like read, for the object that opens at i. It returns where that ends, or 0 if it is not usual.
// The text goes on past a line end, at which any value stops.
func (j *jsonSplitter) readUsual(parent *jsonKey, depth int, text []byte, i int, r *Records) int {
	for place := 0; ; place++ {
		if text[i] == '}' && place > 0 {
			return i + 1
		}
		l := parent.leadAt(place, text[i:])
		if l == nil {
			return 0
		}
		i += len(l.text)
		key, start := l.key, i
		var cell []byte
		switch c := text[i]; {
		case c == '"' && (key == nil || key.children == nil):
			i = usualStringEnd(text, i)
			if i == 0 {
				return 0
			}
			cell = text[start+1 : i-1]
		case c == '{' && depth < usualDepth:
			i = j.readUsual(l.inside, depth+1, text, i, r)
			cell = text[start:max(start, i)]
		case c == '-' || c-'0' <= 9:
			i = plainNumberEnd(text, i)
			cell = text[start:max(start, i)]
		default:
			cell, i = otherValue(text, i)
		}
		if i == 0 {
			return 0
		}
		if key == nil || key.column < 0 {
			continue
		}
		if j.filledBy[key.column] == j.filled {
			return 0
		}
		j.filledBy[key.column] = j.filled
		if key.column < len(r.cells) && r.cells[key.column] != nil {
			r.cells[key.column][r.Len] = cell
		}
	}
}

// otherValue reads true, false or null, and returns its cell and its end. For any other value that is 0.
func otherValue(text []byte, i int) (cell []byte, end int) {
	switch rest := text[i:]; {
	case bytes.HasPrefix(rest, []byte("null")):
		return rest[:0], i + len("null")
	case bytes.HasPrefix(rest, []byte("true")):
		return rest[:len("true")], i + len("true")
	case bytes.HasPrefix(rest, []byte("false")):
		return rest[:len("false")], i + len("false")
	}
	return nil, 0
}

// usualStringEnd is plainStringEnd for text that is valid UTF-8, and that has eight bytes after a line end.
func usualStringEnd(text []byte, i int) int {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	for i++; ; i += 8 {
		word := binary.LittleEndian.Uint64(text[i:])
		special := ((word - ' '*ones) | ((word ^ '"'*ones) - ones) | ((word ^ '\\'*ones) - ones)) &^ word & tops
		if special == 0 {
			continue
		}
		i += bits.TrailingZeros64(special) / 8
		if text[i] == '"' {
			return i + 1
		}
		return 0
	}
}

// leadAt returns the lead that text starts with, at a place in the key's object. It is nil if that is not usual.
func (k *jsonKey) leadAt(place int, text []byte) *lead {
	if place < len(k.leads) {
		low, high := binary.LittleEndian.Uint64(text), binary.LittleEndian.Uint64(text[8:])
		for i := range k.leads[place] {
			l := &k.leads[place][i]
			if (low^l.words[0])&l.masks[0]|(high^l.words[1])&l.masks[1] == 0 &&
				(len(l.text) <= 16 || bytes.HasPrefix(text, l.text)) {
				return l
			}
		}
	}
	return k.learnLead(place, text)
}

func (k *jsonKey) learnLead(place int, text []byte) *lead {
	opener := byte(',')
	if place == 0 {
		opener = '{'
	}
	skipSpaces := func(i int) int { return len(text) - len(bytes.TrimLeft(text[i:], " ")) }
	open := skipSpaces(1)
	if text[0] != opener || place >= usualMembers || !isAt(text, open, '"') {
		return nil
	}
	end := usualStringEnd(text, open)
	if end == 0 || end > maxCachedKeyBytes || text[end] != ':' {
		return nil
	}
	key := k.find(text[open+1 : end-1])
	if key != nil && key.base64Of != nil {
		return nil
	}
	if place == len(k.leads) {
		k.leads = append(k.leads, nil)
	}
	known := k.leads[place]
	known = append(known[:min(len(known), leadsPerPlace-1)], newLead(text[:skipSpaces(end+1)], key))
	k.leads[place] = known
	return &known[len(known)-1]
}
