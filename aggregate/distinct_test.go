package aggregate

import (
	"math/rand/v2"
	"testing"
)

func TestLargeSetsCountEachValueOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	seen := map[int64]bool{}
	var d distinct
	d.grow()
	d.grow()
	for i := range 4 * leastToPack {
		v := integer(random.Int64N(3 * leastToPack))
		seen[v.N] = true
		d.add(i%2, &v, nil)
	}
	if d.sets[0].count == 0 {
		t.Fatal("nothing is packed")
	}
	if rest, err := d.merge(0, d.save(nil, 1)); err != nil || len(rest) > 0 {
		t.Fatalf("%v, with %d bytes left", err, len(rest))
	}
	if got, _ := d.result(0); got.N != int64(len(seen)) {
		t.Errorf("%d values, want %d", got.N, len(seen))
	}
}
