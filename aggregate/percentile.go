package aggregate

import (
	"cmp"
	"slices"

	"github.com/quagmt/udecimal"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/record"
)

// percentile is the column of that function. It is exact, as it keeps each value and how often it came.
type percentile struct {
	percent record.Value
	groups  []histogram
	held    int // buckets, in all groups
}

type histogram struct {
	buckets []bucket
	sorted  int // how many of them are in order, with no value twice
}

type bucket struct {
	value record.Value
	count int64
}

const bucketBytes = 48

func (p *percentile) grow()          { p.groups = appendZero(p.groups) }
func (p *percentile) empty()         { p.groups, p.held = p.groups[:0], 0 }
func (p *percentile) sizeBytes() int { return 32*cap(p.groups) + 2*bucketBytes*p.held }

func (p *percentile) add(group int, v *record.Value, _ *stamp) { p.addBucket(group, bucket{*v, 1}) }

func (p *percentile) addBucket(group int, b bucket) {
	const leastToSort = 64
	h := &p.groups[group]
	b.value.Text = slices.Clone(b.value.Text)
	h.buckets = append(h.buckets, b)
	p.held++
	if len(h.buckets) >= max(leastToSort, 2*h.sorted) {
		p.sorted(group)
	}
}

// sorted returns a group's buckets in order. Of 1.5 and 1.50 it keeps the longer, whichever came first.
func (p *percentile) sorted(group int) []bucket {
	h := &p.groups[group]
	slices.SortFunc(h.buckets, func(a, b bucket) int {
		return cmp.Or(record.Compare(&a.value, &b.value), cmp.Compare(b.value.Scale, a.value.Scale),
			cmp.Compare(b.value.N, a.value.N)) // a float's 0 is ahead of its -0
	})
	joined := h.buckets[:0]
	for _, b := range h.buckets {
		if last := len(joined) - 1; last >= 0 && record.Compare(&joined[last].value, &b.value) == 0 {
			joined[last].count += b.count
		} else {
			joined = append(joined, b)
		}
	}
	p.held -= len(h.buckets) - len(joined)
	h.buckets, h.sorted = joined, len(joined)
	return joined
}

func (p *percentile) kept(group int) int { return len(p.sorted(group)) }

func (p *percentile) save(dst []byte, group int) []byte {
	buckets := p.sorted(group)
	dst = codec.AppendInt(dst, len(buckets))
	for i := range buckets {
		dst = codec.AppendInt(buckets[i].value.Pack(dst), buckets[i].count)
	}
	return dst
}

func (p *percentile) merge(group int, src []byte) ([]byte, error) {
	r := newReader(src)
	for n := r.Int(); n > 0 && !r.Damaged; n-- {
		p.addBucket(group, bucket{r.value(), r.Int()})
	}
	return r.Rest, r.err()
}

// result is the nearest rank: the least value that the percentage of all values are at or below.
func (p *percentile) result(group int) (record.Value, error) {
	buckets := p.sorted(group)
	var all, upToHere int64
	for _, b := range buckets {
		all += b.count
	}
	wanted := p.percent.Decimal().Mul64(uint64(all))
	for _, b := range buckets {
		upToHere += b.count
		if udecimal.MustFromInt64(100*upToHere, 0).Cmp(wanted) >= 0 {
			return b.value, nil
		}
	}
	return record.Value{}, nil
}
