// Package partition maps keys to partitions, by way of fixed buckets.
//
// A key's bucket never changes, and keyed state is stored with its bucket, so
// state can be dealt out again over another number of partitions. Both mappings
// are part of the stored formats.
//
// It is part of the engine, and not a stable API.
package partition

import "github.com/zeebo/xxh3"

// Bucket is one of the 65,536 buckets that keys hash into.
type Bucket uint16

// BucketOf returns the bucket of a key.
func BucketOf(key []byte) Bucket { return Bucket(xxh3.Hash(key)) }

// Range returns the first and the last bucket of partition p of n.
func Range(p, n int) (first, last Bucket) {
	return Bucket((p<<16 + n - 1) / n), Bucket(((p+1)<<16+n-1)/n - 1)
}

// Of returns which of n partitions holds the bucket. Each partition holds one
// range of buckets.
func (b Bucket) Of(n int) int { return int(b) * n >> 16 }
