package table

import "slices"

// Within is the part of a table whose keys have a prefix. One who is given it sees the keys without that.
type Within []byte

// Reader returns that part of a Reader.
func (p Within) Reader(r Reader) Reader { return withinReader{p, r} }

// Writer returns that part of a Writer.
func (p Within) Writer(w Writer) Writer { return withinWriter{p, w} }

type withinReader struct {
	prefix []byte
	all    Reader
}

func (r withinReader) Get(dst, key []byte) ([]byte, error) {
	return r.all.Get(dst, slices.Concat(r.prefix, key))
}

func (r withinReader) Scan(prefix []byte, visit func(key, value []byte) error) error {
	return r.all.Scan(slices.Concat(r.prefix, prefix), func(key, value []byte) error {
		return visit(key[len(r.prefix):], value)
	})
}

type withinWriter struct {
	prefix []byte
	all    Writer
}

func (w withinWriter) Put(key, value []byte) { w.all.Put(slices.Concat(w.prefix, key), value) }
func (w withinWriter) Delete(key []byte)     { w.all.Delete(slices.Concat(w.prefix, key)) }
