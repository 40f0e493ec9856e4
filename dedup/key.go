package dedup

import (
	"encoding/binary"

	"github.com/zeebo/xxh3"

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
