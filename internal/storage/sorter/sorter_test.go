package sorter

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"example.com/weir/internal/testkit/tabletest"
)

// Some keys differ only beyond keyBytes, and some are the same. After any commit, another owner may take over.
func TestItemsComeOutOnceAndInOrder(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		budget := []int{200, 5000, 1 << 20}[seed%3]
		state := tabletest.Map{}
		s := &Sorter{state: state}
		commit := func(write func(changes tabletest.Map)) {
			changed := maps.Clone(state) // a sorter does not see its changes until they are committed
			write(changed)
			clear(state)
			maps.Copy(state, changed)
			if random.IntN(3) == 0 {
				s, _ = Open(state)
			}
		}
		var want, got [][2]string
		for range random.IntN(600) {
			key := strings.Repeat("k", []int{0, 0, keyBytes}[random.IntN(3)]) + string(rune(random.IntN(200)))
			value := strings.Repeat("v", random.IntN(1+int(seed)*20))
			want = append(want, [2]string{key, value})
			s.Add([]byte(key), []byte(value))
			if s.Full(budget) {
				commit(func(w tabletest.Map) { s.Flush(w) })
			}
		}
		for done := false; !done; {
			commit(func(w tabletest.Map) {
				var err error
				done, err = s.Drain(w, budget, func(key, value []byte) error {
					got = append(got, [2]string{string(key), string(value)})
					return nil
				})
				if err != nil {
					t.Fatal(err)
				}
			})
		}
		slices.SortFunc(want, func(a, b [2]string) int { return slices.Compare(a[:], b[:]) })
		if !slices.Equal(got, want) || len(state) > 0 {
			t.Fatalf("seed %d: %d items of %d came out, perhaps out of order, and %d packs are left", seed, len(got), len(want), len(state))
		}
	}
}
