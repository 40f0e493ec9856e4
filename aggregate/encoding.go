package aggregate

import (
	"time"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/record"
)

// The formats of this package use the fields of package codec, and these:
//
//	time      int nanoseconds | int Unix seconds, or just the int -1 for the zero time
//	value     as record.Value.Pack writes it
//	stamp     time | int rank | two ints, which are the Words of its origin
//	reading   value | stamp, which a null lacks

func appendTime(dst []byte, t time.Time) []byte {
	if t.IsZero() {
		return codec.AppendInt(dst, -1)
	}
	dst = codec.AppendInt(dst, t.Nanosecond())
	return codec.AppendInt(dst, t.Unix())
}

func (s span) append(dst []byte) []byte {
	dst = appendTime(dst, s.start)
	return appendTime(dst, s.end)
}

func (s *stamp) append(dst []byte) []byte {
	dst = appendTime(dst, s.time)
	dst = codec.AppendInt(dst, s.rank)
	file, line := s.origin.Words()
	return codec.AppendInt(codec.AppendInt(dst, file), line)
}

func (r *reading) append(dst []byte) []byte {
	dst = r.value.Pack(dst)
	if r.value.Type == record.Null {
		return dst
	}
	return r.stamp.append(dst)
}

// reader is a codec.Reader that also knows those fields.
type reader struct{ codec.Reader }

func newReader(data []byte) reader { return reader{codec.Reader{Rest: data}} }

func (r *reader) err() error { return r.Err(entryFormat) }

func (r *reader) time() time.Time {
	nanos := r.Int()
	if nanos < 0 {
		return time.Time{}
	}
	return time.Unix(r.Int(), nanos).UTC()
}

func (r *reader) span() span { return span{start: r.time(), end: r.time()} }

func (r *reader) value() (v record.Value) {
	var err error
	if r.Rest, err = v.Unpack(r.Rest); err != nil {
		r.Fail()
	}
	return v
}

func (r *reader) stamp() (s stamp) {
	s.time = r.time()
	s.rank = uint64(r.Int())
	s.origin = record.OriginOf(uint64(r.Int()), uint64(r.Int()))
	return s
}

func (r *reader) reading() (got reading) {
	got.value = r.value()
	if got.value.Type != record.Null {
		got.stamp = r.stamp()
	}
	return got
}

// unpackKey reads the first fields of a group's key.
func unpackKey(key []byte, fields []record.Value) (err error) {
	for i := range fields {
		if key, err = fields[i].Unpack(key); err != nil {
			return err
		}
	}
	return nil
}
