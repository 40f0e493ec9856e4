package kafka

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"slices"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/storage/table"
)

// Every piece of a value repeats its key, so a key can fill only part of a message.
// A longer one is stored as its start and a hash, and its value carries the rest:
//
//	key:    the first longKeyBytes | SHA-256 of the whole key
//	value:  the length of the rest, as a uvarint | the rest of the key | the value
//
// Such keys keep their order among all others, but for those with the same start.
// Version 1 of a record had no such form, and holds a long key as it is.
const longKeyBytes = 128 << 10

func isLong(key []byte) bool { return len(key) > longKeyBytes }

func shortKey(key []byte) []byte {
	hash := sha256.Sum256(key)
	return slices.Concat(key[:longKeyBytes], hash[:])
}

// shorten returns what stands for a key and its value. A deletion's value stays nil.
func shorten(key, value []byte) (storedKey, storedValue []byte) {
	if !isLong(key) {
		return key, value
	}
	if value != nil {
		rest := key[longKeyBytes:]
		value = slices.Concat(codec.AppendUint(nil, len(rest)), rest, value)
	}
	return shortKey(key), value
}

// lengthen reverses shorten for a long stored key, and leaves one of version 1 as it is.
func lengthen(storedKey, storedValue []byte) (key, value []byte) {
	r := codec.Reader{Rest: storedValue}
	key = slices.Concat(storedKey[:longKeyBytes], r.Take(r.Uint()))
	if !r.Damaged && bytes.Equal(shortKey(key), storedKey) {
		return key, r.Rest
	}
	return bytes.Clone(storedKey), storedValue
}

func (r *replica) getLong(dst, key []byte) ([]byte, error) {
	storedKey := shortKey(key)
	storedValue, err := r.getStored(nil, storedKey)
	if err != nil {
		return nil, err
	}
	if len(storedValue) == 0 {
		return r.getStored(dst, key)
	}
	_, value := lengthen(storedKey, storedValue)
	return append(dst, value...), nil
}

// pickLong is Pick for keys of which some are long.
func (r *replica) pickLong(keys [][]byte, visit func(key, value []byte) error) error {
	for _, key := range keys {
		value, err := r.Get(nil, key)
		if err == nil && len(value) > 0 {
			err = visit(key, value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// scan visits the values between two of the cache's keys, which start with their kind.
// It holds back each run of long keys with the same start, to put that in order.
func (r *replica) scan(from, to []byte, backwards bool, visit func(key, value []byte) error) error {
	wideFrom, wideTo := from, to
	widened := isLong(from[1:]) || isLong(to[1:])
	if isLong(from[1:]) {
		wideFrom = from[:1+longKeyBytes]
	}
	if isLong(to[1:]) {
		wideTo = table.End(to[:1+longKeyBytes])
	}
	wanted := func(key []byte) bool {
		key = append([]byte{kindValue}, key...)
		return bytes.Compare(key, from) >= 0 && bytes.Compare(key, to) < 0
	}

	var run [][]byte
	endRun := func() error {
		keys := run
		run = nil
		slices.SortFunc(keys, bytes.Compare)
		if backwards {
			slices.Reverse(keys)
		}
		return r.pickLong(keys, visit)
	}
	err := r.reader.Range(wideFrom, wideTo, backwards, r.whole(func(key, value []byte) error {
		if len(run) > 0 && (!isLong(key) || !bytes.HasPrefix(key, run[0][:longKeyBytes])) {
			if err := endRun(); err != nil {
				return err
			}
		}
		if isLong(key) {
			key, _ = lengthen(key, value)
			if wanted(key) {
				run = append(run, key)
			}
			return nil
		}
		if widened && !wanted(key) {
			return nil
		}
		return visit(key, value)
	}))
	if err == nil {
		err = endRun()
	}
	if errors.Is(err, table.ErrStop) {
		return nil
	}
	return err
}
