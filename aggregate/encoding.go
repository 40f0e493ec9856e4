package aggregate

import (
	"encoding/binary"
	"time"

	"example.com/weir/internal/record"
)

func appendInt[T int | int64 | uint64](dst []byte, n T) []byte {
	return binary.AppendVarint(dst, int64(n))
}

func appendBytes(dst, b []byte) []byte { return append(appendInt(dst, len(b)), b...) }

func appendBool(dst []byte, b bool) []byte {
	if b {
		return appendInt(dst, 1)
	}
	return appendInt(dst, 0)
}

// appendTime gives the zero time, which is common, one byte.
func appendTime(dst []byte, t time.Time) []byte {
	if t.IsZero() {
		return appendInt(dst, -1)
	}
	return appendInt(appendInt(dst, t.Nanosecond()), t.Unix())
}

// reader reads what those functions append. After an error it gives zero values.
type reader struct {
	rest []byte
	err  error
}

func (r *reader) fail() { r.rest, r.err = nil, entryFormat.Damaged() }

func (r *reader) int() int64 {
	n, used := binary.Varint(r.rest)
	if used <= 0 {
		r.fail()
		return 0
	}
	r.rest = r.rest[used:]
	return n
}

func (r *reader) bool() bool { return r.int() == 1 }

func (r *reader) bytes() []byte { return r.take(r.int()) }

func (r *reader) take(size int64) (b []byte) {
	if uint64(size) > uint64(len(r.rest)) {
		r.fail()
	} else {
		b, r.rest = r.rest[:size], r.rest[size:]
	}
	return b
}

func (r *reader) time() time.Time {
	if nanos := r.int(); nanos >= 0 {
		return time.Unix(r.int(), nanos).UTC()
	}
	return time.Time{}
}

func (r *reader) value() (v record.Value) {
	var err error
	if r.rest, err = v.Unpack(r.rest); err != nil {
		r.fail()
	}
	return v
}
