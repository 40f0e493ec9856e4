package record

import "time"

// Tag says what a row of a Vector holds. Its top three bits are the Type, and the rest a decimal's places.
// Tags are part of the stored format of frames.
type Tag byte

// The tags that need no more said. A decimal of n places has TagDecimal + n.
const (
	TagNull    Tag = 0
	TagUnknown Tag = 1 // its Cause is the number
	// TagFailed is only in a kernel's result, for a row that must be worked out by itself.
	TagFailed  Tag = 2
	TagString      = Tag(String) << typeShift
	TagInt         = Tag(Int) << typeShift
	TagDecimal     = Tag(Decimal) << typeShift
	TagBool        = Tag(Bool) << typeShift
	TagSecond      = Tag(Timestamp) << typeShift // a timestamp with no fraction
	tagInstant     = TagSecond + 1               // one with nanoseconds
	tagLong        = Tag(7) << typeShift         // plus the places of a decimal that is held as text

	typeShift = 5
)

// IsNull reports a row with no value, for whatever reason.
func (t Tag) IsNull() bool { return t < TagString }

// IsShort reports an int, or a decimal whose digits are its number.
func (t Tag) IsShort() bool { return t-TagInt < 2<<typeShift }

// IsTime reports a timestamp, whose Unix seconds are its number.
func (t Tag) IsTime() bool { return t&^1 == TagSecond }

// Places is those of a value that IsShort.
func (t Tag) Places() uint8 { return uint8(t) & (1<<typeShift - 1) }

func (t Tag) hasText() bool   { return t == TagString || t >= tagLong }
func (t Tag) hasNumber() bool { return t != TagNull && !t.hasText() }

// Vector is one field of the rows of a Chunk. A row's tag says which of its other parts count.
// Those are made when they are first needed.
type Vector struct {
	Tags    []Tag
	numbers []int64
	nanos   []int64
	texts   [][]byte
}

// Fit makes room for that many rows. If it has to, they are then all null.
func (v *Vector) Fit(rows int) {
	if len(v.Tags) < rows {
		*v = Vector{Tags: make([]Tag, rows)}
	}
}

// Numbers returns each row's Value.N.
func (v *Vector) Numbers() []int64 {
	if v.numbers == nil {
		v.numbers = make([]int64, len(v.Tags))
	}
	return v.numbers
}

// Texts returns each row's Value.Text.
func (v *Vector) Texts() [][]byte {
	if v.texts == nil {
		v.texts = make([][]byte, len(v.Tags))
	}
	return v.texts
}

func (v *Vector) nanoseconds() []int64 {
	if v.nanos == nil {
		v.nanos = make([]int64, len(v.Tags))
	}
	return v.nanos
}

// Load reads a row's value.
func (v *Vector) Load(i int, to *Value) {
	switch tag := v.Tags[i]; {
	case tag == TagString:
		to.SetText(v.texts[i])
	case tag.IsNull():
		to.set(Null, 0, 0)
		if tag == TagUnknown {
			to.Nanos = int32(v.numbers[i])
		}
	case tag < tagInstant:
		to.set(Type(tag>>typeShift), v.numbers[i], tag.Places())
	case tag == tagInstant:
		to.set(Timestamp, v.numbers[i], 0)
		to.Nanos = int32(v.nanos[i])
	default:
		to.set(Decimal, 0, tag.Places())
		to.Text = v.texts[i]
	}
}

// Time returns a row's timestamp. For a null, that is the start of 1970, as with Value.Time.
func (v *Vector) Time(i int) time.Time {
	switch v.Tags[i] {
	case TagSecond:
		return time.Unix(v.numbers[i], 0).UTC()
	case tagInstant:
		return time.Unix(v.numbers[i], v.nanos[i]).UTC()
	}
	return time.Unix(0, 0).UTC()
}

// Store sets a row's value, and keeps its text.
func (v *Vector) Store(i int, from *Value) {
	tag := Tag(from.Type)<<typeShift | Tag(from.Scale)
	switch {
	case from.Type == String:
		tag, v.Texts()[i] = TagString, from.Text
	case from.Type == Null && from.Nanos == 0:
		tag = TagNull
	case from.Type == Null:
		tag, v.Numbers()[i] = TagUnknown, int64(from.Nanos)
	case len(from.Text) > 0:
		tag, v.Texts()[i] = tagLong|Tag(from.Scale), from.Text
	case from.Nanos != 0:
		tag, v.Numbers()[i], v.nanoseconds()[i] = tagInstant, from.N, int64(from.Nanos)
	default:
		v.Numbers()[i] = from.N
	}
	v.Tags[i] = tag
}

// Fill gives the first rows one value.
func (v *Vector) Fill(rows int, with *Value) {
	for i := range rows {
		v.Store(i, with)
	}
}

// SetTexts makes the first rows strings.
func (v *Vector) SetTexts(texts [][]byte) {
	fillTags(v.Tags[:copy(v.Texts(), texts)], TagString)
}

func fillTags(tags []Tag, tag Tag) {
	block := [16]Tag{tag, tag, tag, tag, tag, tag, tag, tag, tag, tag, tag, tag, tag, tag, tag, tag}
	if len(tags) < len(block) {
		copy(tags, block[:])
		return
	}
	for at := 0; at < len(tags)-len(block); at += len(block) {
		*(*[16]Tag)(tags[at:]) = block
	}
	*(*[16]Tag)(tags[len(tags)-len(block):]) = block
}

// Copy takes over some rows of another.
func (v *Vector) Copy(from *Vector, rows Rows) {
	tags, fromTags := v.Tags, from.Tags
	for _, i := range rows {
		tags[i] = fromTags[i]
	}
	if from.numbers != nil {
		copyRows(v.Numbers(), from.numbers, rows)
	}
	if from.nanos != nil {
		copyRows(v.nanoseconds(), from.nanos, rows)
	}
	if from.texts != nil {
		copyRows(v.Texts(), from.texts, rows)
	}
}

// CopyStretch makes the first rows those of another from one on.
func (v *Vector) CopyStretch(from *Vector, first, rows int) {
	copy(v.Tags, from.Tags[first:][:rows])
	if from.numbers != nil {
		copy(v.Numbers(), from.numbers[first:][:rows])
	}
	if from.nanos != nil {
		copy(v.nanoseconds(), from.nanos[first:][:rows])
	}
	if from.texts != nil {
		copy(v.Texts(), from.texts[first:][:rows])
	}
}

func copyRows[T any](to, from []T, rows Rows) {
	for _, i := range rows {
		to[i] = from[i]
	}
}

// SameTag returns the tag that some rows have, and whether they all do.
func (v *Vector) SameTag(rows Rows) (tag Tag, same bool) {
	if len(rows) == 0 {
		return TagNull, true
	}
	first, last := int(rows[0]), int(rows[len(rows)-1])
	// If the rows between them agree too, one comparison shows it.
	if span := v.Tags[first : last+1]; string(span[1:]) == string(span[:len(span)-1]) {
		return span[0], true
	}
	tags := v.Tags
	tag = tags[first]
	for _, i := range rows {
		if tags[i] != tag {
			return tag, false
		}
	}
	return tag, true
}
