package partition

import (
	"fmt"
	"strings"
	"testing"
)

// If one of these changes, stored state is in the wrong partition. The buckets
// are the low 16 bits of XXH3, as the reference implementation gives it.
func TestBucketsAreAStoredFormat(t *testing.T) {
	for _, c := range []struct {
		key    string
		bucket Bucket
		of12   int
	}{
		{"", 0x94c2, 6},
		{"a", 0x4e1f, 3},
		{"0046701", 0x063b, 0},
		{"subscriber-42", 0x08c5, 0},
		{strings.Repeat("x", 100), 0xce42, 9},
		{strings.Repeat("x", 200), 0xde53, 10},
		{strings.Repeat("x", 5000), 0x3d90, 2},
	} {
		if b := BucketOf([]byte(c.key)); b != c.bucket || b.Of(12) != c.of12 {
			t.Errorf("%q is in bucket %#x and partition %d, want %#x and %d", c.key, b, b.Of(12), c.bucket, c.of12)
		}
	}
}

func TestRangesShareOutAllBucketsEvenly(t *testing.T) {
	for n := 1; n <= 1024; n++ {
		next := 0
		for p := range n {
			first, last := Range(p, n)
			if size := int(last-first) + 1; int(first) != next || first.Of(n) != p || last.Of(n) != p || size < 65536/n || size > 65536/n+1 {
				t.Fatalf("partition %d of %d has buckets %d to %d, after %d", p, n, first, last, next-1)
			}
			next = int(last) + 1
		}
		if next != 65536 {
			t.Fatalf("%d partitions hold %d buckets", n, next)
		}
	}
}

func TestSimilarKeysSpread(t *testing.T) {
	var counts [12]int
	for i := range 120_000 {
		counts[BucketOf(fmt.Appendf(nil, "4670%07d", i)).Of(len(counts))]++
	}
	for _, count := range counts {
		if count < 9500 || count > 10_500 {
			t.Fatalf("uneven: %v", counts)
		}
	}
}
