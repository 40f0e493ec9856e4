package dedup

import (
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"example.com/weir/internal/record"
	"example.com/weir/partition"
)

const fingerprintBytes = 16

// Key is a fingerprint followed by the bucket that its record was routed by.
// The bucket may come from a part of the dedup fields only, so it is kept.
type Key [fingerprintBytes + 2]byte

// Fill sets the key from a record's packed dedup fields, with a bucket drawn
// from the fingerprint. The seed keeps collisions from being prepared in advance.
func (k *Key) Fill(fields []byte, seed uint64) {
	sum := xxh3.Hash128Seed(fields, seed)
	binary.LittleEndian.PutUint64(k[0:], sum.Lo)
	binary.LittleEndian.PutUint64(k[8:], sum.Hi)
	k.SetBucket(partition.Bucket(sum.Hi))
}

// FillFrom is Fill for some fields of a row. It reuses scratch, and returns it.
func (k *Key) FillFrom(row []record.Value, fields []int, seed uint64, scratch []byte) []byte {
	if v := &row[fields[0]]; len(fields) == 1 && v.Type == record.String {
		k.Fill(v.Text, seed) // there is nothing to tell it apart from
		return scratch
	}
	scratch = record.AppendKey(scratch[:0], row, fields)
	k.Fill(scratch, seed)
	return scratch
}

// FillAll is FillFrom for some rows of a chunk, whose keys are by row.
func FillAll(keys []Key, c *record.Chunk, rows record.Rows, fields []int, seed uint64, scratch *record.Keys) {
	v := &c.Vectors[fields[0]]
	if tag, same := v.SameTag(rows); len(fields) == 1 && same && tag == record.TagString {
		texts := v.Texts()
		for _, i := range rows {
			keys[i].Fill(texts[i], seed)
		}
		return
	}
	scratch.Pack(c, rows, fields)
	for n, i := range rows {
		if len(fields) == 1 && v.Tags[i] == record.TagString {
			keys[i].Fill(v.Texts()[i], seed)
		} else {
			keys[i].Fill(scratch.At(n), seed)
		}
	}
}

// Fingerprint returns the key without its bucket.
func (k *Key) Fingerprint() []byte { return k[:fingerprintBytes] }

// SetBucket replaces the key's bucket.
func (k *Key) SetBucket(b partition.Bucket) {
	binary.LittleEndian.PutUint16(k[fingerprintBytes:], uint16(b))
}

// Bucket returns the key's bucket.
func (k *Key) Bucket() partition.Bucket {
	return partition.Bucket(binary.LittleEndian.Uint16(k[fingerprintBytes:]))
}

func (k *Key) tag() uint64 { return binary.LittleEndian.Uint64(k[:]) &^ runMask }
