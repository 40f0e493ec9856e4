package dedup

import (
	"encoding/binary"

	"example.com/weir/internal/state"
	"example.com/weir/internal/stored"
)

// A run is stored under 'd', its stamp and its serial number. Its value is the
// version byte and then its keys, in arrival order: runs are short enough to
// search unsorted, and a file that is sent again hits one run after another.
const (
	runPrefix   = 'd'
	runKeyBytes = 1 + 8 + 8
	keyBytes    = len(Key{})
	keysPerRun  = 256
	signBit     = 1 << 63 // flipped in a stamp, so that runs are in order of time
)

var runFormat = stored.Format{Name: "a run of dedup keys", Version: 1}

type run struct {
	stampMillis int64 // no key in the run is younger
	serial      uint64
	value       []byte // held while the run is open or not yet committed
	keys        uint16 // 0 once expired
	dirty       bool
}

func (r *run) appendStateKey(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint64(append(dst, runPrefix), uint64(r.stampMillis)^signBit)
	return binary.BigEndian.AppendUint64(dst, r.serial)
}

// readRun returns a stored run and its keys.
func readRun(key, value []byte) (run, []byte, error) {
	keys, err := runFormat.Open(value)
	if err != nil {
		return run{}, nil, err
	}
	if len(key) != runKeyBytes || len(keys)%keyBytes != 0 || len(keys) > keysPerRun*keyBytes {
		return run{}, nil, runFormat.Damaged()
	}
	return run{
		stampMillis: int64(binary.BigEndian.Uint64(key[1:]) ^ signBit),
		serial:      binary.BigEndian.Uint64(key[9:]),
		keys:        uint16(len(keys) / keyBytes),
	}, keys, nil
}

// Each visits the keys in store, with a time that is no earlier than each was seen.
func Each(store state.Reader, visit func(k *Key, atMillis int64) error) error {
	return store.Scan([]byte{runPrefix}, func(key, value []byte) error {
		r, keys, err := readRun(key, value)
		for ; err == nil && len(keys) > 0; keys = keys[keyBytes:] {
			err = visit((*Key)(keys), r.stampMillis)
		}
		return err
	})
}

func holds(keys []byte, k *Key) bool {
	lo, hi := binary.LittleEndian.Uint64(k[0:]), binary.LittleEndian.Uint64(k[8:])
	for ; len(keys) >= keyBytes; keys = keys[keyBytes:] {
		if binary.LittleEndian.Uint64(keys) == lo && binary.LittleEndian.Uint64(keys[8:]) == hi {
			return true
		}
	}
	return false
}
