package rebalance

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

// group plays rounds of assign as members would: each claims what it was given.
type group struct {
	t          *testing.T
	partitions int32
	standbys   int
	claims     []claim
	shares     []share
	joined     int
	moves      int // partitions taken from a member who stays
}

func (g *group) join() {
	g.joined++
	g.claims = append(g.claims, claim{id: fmt.Sprint("m", g.joined), Warmth: map[int32]warmth{}, Standbys: g.standbys})
}

// round assigns once. A member who follows a partition gets warm when warms says so.
func (g *group) round(warms func() bool) {
	g.t.Helper()
	g.shares = assign(g.claims, g.partitions)
	before := currentOwners(g.claims, g.partitions)
	owners := map[int32]int{}
	for m, s := range g.shares {
		for _, p := range s.Own {
			if _, twice := owners[p]; twice || (before[p] != nobody && before[p] != m) {
				g.t.Fatalf("partition %d has two owners at once: %+v, then %+v", p, g.claims, g.shares)
			}
			owners[p] = m
		}
		if all := slices.Sorted(slices.Values(slices.Concat(s.Own, s.Follow))); len(slices.Compact(all)) != len(s.Own)+len(s.Follow) {
			g.t.Fatalf("a partition is twice in %+v", s)
		}
	}
	for p := range g.partitions {
		if _, owned := owners[p]; owned {
			continue
		}
		g.moves++
		successor := slices.IndexFunc(g.shares, func(s share) bool { return slices.Contains(s.Next, p) })
		if before[p] == nobody || successor < 0 || g.claims[successor].Warmth[p] != warm {
			g.t.Fatalf("partition %d stops with nobody warm to take it: %+v, then %+v", p, g.claims, g.shares)
		}
	}
	for m, s := range g.shares {
		c := &g.claims[m]
		was := c.Warmth
		c.owned = s.Own
		c.Next = s.Next
		c.Warmth = map[int32]warmth{}
		for p := range was {
			c.Warmth[p] = cached
		}
		for _, p := range s.Own {
			c.Warmth[p] = warming
		}
		for _, p := range s.Follow {
			c.Warmth[p] = warming
			if was[p] == warm || warms() {
				c.Warmth[p] = warm
			}
		}
	}
}

// settle plays rounds until no hand-over is left, and checks where that ends.
func (g *group) settle() {
	g.t.Helper()
	for rounds := 1; ; rounds++ {
		g.round(func() bool { return true })
		if !slices.ContainsFunc(g.shares, func(s share) bool { return len(s.Next) > 0 }) {
			break
		}
		if rounds == 3 { // warm up, let go, take
			g.t.Fatalf("not settled: %+v", g.shares)
		}
	}
	var counts []int
	followers := make([]int, g.partitions)
	for _, s := range g.shares {
		counts = append(counts, len(s.Own))
		for _, p := range s.Follow {
			followers[p]++
		}
	}
	if slices.Max(counts)-slices.Min(counts) > 1 {
		g.t.Fatalf("uneven: %+v", g.shares)
	}
	want := min(g.standbys, len(g.claims)-1)
	if len(g.claims) > int(g.partitions) {
		want = max(want, 1)
	}
	if slices.Min(followers) != want || slices.Max(followers) != want {
		g.t.Fatalf("want %d standbys for each partition: %+v", want, g.shares)
	}
	settled := g.shares
	g.round(func() bool { return true })
	if !reflect.DeepEqual(g.shares, settled) {
		g.t.Fatalf("a round with no news changed %+v to %+v", settled, g.shares)
	}
}

func eachGroup(t *testing.T, test func(*group, *rand.Rand)) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 1))
		g := &group{partitions: 1 + random.Int32N(16), standbys: random.IntN(3)}
		if !t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			g.t = t
			g.join()
			g.settle()
			test(g, random)
		}) {
			return
		}
	}
}

func (g *group) leave(random *rand.Rand) {
	m := random.IntN(len(g.claims))
	g.claims = slices.Delete(g.claims, m, m+1)
}

func TestAJoinMovesOnlyTheJoinersShare(t *testing.T) {
	eachGroup(t, func(g *group, _ *rand.Rand) {
		for range 8 {
			g.join()
			g.moves = 0
			g.settle()
			if g.moves != int(g.partitions)/len(g.claims) {
				g.t.Fatalf("%d moves to get to %+v", g.moves, g.shares)
			}
		}
	})
}

func TestALeaveMovesNothingElse(t *testing.T) {
	eachGroup(t, func(g *group, random *rand.Rand) {
		for range 8 {
			g.join()
		}
		g.settle()
		for len(g.claims) > 1 {
			g.leave(random)
			before := slices.Clone(g.claims)
			g.settle()
			for m, c := range before {
				if slices.ContainsFunc(c.owned, func(p int32) bool { return !slices.Contains(g.shares[m].Own, p) }) {
					g.t.Fatalf("%+v became %+v", before, g.shares)
				}
			}
		}
	})
}

func TestChurnInMidHandOverSettles(t *testing.T) {
	eachGroup(t, func(g *group, random *rand.Rand) {
		for range 40 {
			switch n := random.IntN(8); {
			case n < 2:
				g.join()
			case n < 4 && len(g.claims) > 1:
				g.leave(random)
			case n == 7:
				g.settle()
			}
			g.round(func() bool { return random.IntN(2) == 0 })
		}
		g.settle()
	})
}

func TestAssign(t *testing.T) {
	type warmths = map[int32]warmth
	for name, c := range map[string]struct {
		claims []claim
		want   []share
	}{
		"a cold joiner follows first": {
			[]claim{{id: "a", owned: []int32{0, 1}}, {id: "b"}},
			[]share{{Own: []int32{0, 1}}, {Follow: []int32{0}, Next: []int32{0}}},
		},
		"a joiner gets what it has on disk": {
			[]claim{{id: "a", owned: []int32{0, 1}}, {id: "b", Warmth: warmths{1: cached}}},
			[]share{{Own: []int32{0, 1}}, {Follow: []int32{1}, Next: []int32{1}}},
		},
		"after a full stop each gets what it had": {
			[]claim{{id: "a", Warmth: warmths{1: cached}}, {id: "b", Warmth: warmths{0: cached}}},
			[]share{{Own: []int32{1}}, {Own: []int32{0}}},
		},
		"a standby bridges the time that a cold member needs": {
			[]claim{{id: "a", owned: []int32{0}, Warmth: warmths{1: warm}}, {id: "b"}},
			[]share{{Own: []int32{0, 1}}, {Follow: []int32{1}, Next: []int32{1}}},
		},
		"a member who was thrown out is not believed": {
			[]claim{{id: "a", generation: 3, owned: []int32{0}}, {id: "b", generation: 5, owned: []int32{0}}},
			[]share{{Own: []int32{1}}, {Own: []int32{0}}},
		},
		"partitions that do not exist are ignored": {
			[]claim{{id: "a", owned: []int32{-1, 1, 2}, Next: []int32{-1, 2}, Warmth: warmths{9: warm}}},
			[]share{{Own: []int32{0, 1}}},
		},
	} {
		if got := assign(c.claims, 2); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
