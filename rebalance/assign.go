package rebalance

import (
	"cmp"
	"slices"
)

// claim is what a member tells the leader.
type claim struct {
	id         string
	generation int32
	owned      []int32

	Warmth   map[int32]warmth `json:"warmth,omitempty"`
	Next     []int32          `json:"next,omitempty"` // of its last share
	Standbys int              `json:"standbys,omitempty"`
	Address  string           `json:"address,omitempty"`
	Digest   string           `json:"digest,omitempty"`
}

// warmth is how ready a member is to take a partition.
type warmth int

const (
	cold    warmth = iota
	cached         // has some of its state on disk
	warming        // is catching up
	warm           // has caught up, and keeps up
)

// share is what the leader tells a member.
type share struct {
	Own []int32 `json:"-"`
	// Follow is the partitions to keep warm. Of those, the member takes over the
	// ones in Next, and so asks for a new round once they are warm.
	Follow []int32 `json:"follow,omitempty"`
	Next   []int32 `json:"next,omitempty"`
}

const nobody = -1

// assign returns a share for each claim.
func assign(claims []claim, partitions int32) []share {
	owners := currentOwners(claims, partitions)
	targets, holds := lastTargets(claims, owners)
	if !holds {
		targets = evenTargets(claims, owners)
	}
	shares := make([]share, len(claims))
	for p := range partitions {
		owner, target := owners[p], targets[p]
		ready := claims[target].Warmth[p] == warm
		if owner == nobody {
			// Whoever is warm bridges the time that the target needs.
			owner = slices.IndexFunc(claims, func(c claim) bool { return c.Warmth[p] == warm })
			if ready || owner == nobody {
				owner = target
			}
		} else if owner != target && ready {
			owner = nobody // it commits, lets go and asks for the next round
		}
		if owner != nobody {
			shares[owner].Own = append(shares[owner].Own, p)
		}
		if owner != target {
			shares[target].Follow = append(shares[target].Follow, p)
			shares[target].Next = append(shares[target].Next, p)
		}
	}
	addStandbys(claims, targets, shares)
	return shares
}

// currentOwners believes the later of two claims: the earlier is from a member who was thrown out.
func currentOwners(claims []claim, partitions int32) []int {
	owners := slices.Repeat([]int{nobody}, int(partitions))
	for m, c := range claims {
		for _, p := range c.owned {
			if p >= 0 && p < partitions && (owners[p] == nobody || claims[owners[p]].generation < c.generation) {
				owners[p] = m
			}
		}
	}
	return owners
}

// lastTargets returns where the last round sent each partition, and whether that is
// still even. A hand-over takes several rounds, and to choose afresh in each would
// throw away warm-ups and move more than is needed.
func lastTargets(claims []claim, owners []int) (targets []int, holds bool) {
	targets = slices.Clone(owners)
	for m, c := range claims {
		for _, p := range c.Next {
			if p >= 0 && int(p) < len(targets) {
				targets[p] = m
			}
		}
	}
	held := count(targets, len(claims))
	return targets, !slices.Contains(targets, nobody) && slices.Max(held)-slices.Min(held) <= 1
}

// count returns how many partitions each member has.
func count(holders []int, members int) []int {
	held := make([]int, members)
	for _, m := range holders {
		if m != nobody {
			held[m]++
		}
	}
	return held
}

// evenTargets returns where each partition should end up, moving as few as it can.
func evenTargets(claims []claim, owners []int) []int {
	held := count(owners, len(claims))
	quota := quotas(claims, owners, held)
	targets := slices.Clone(owners)
	for least := warm; least >= cold; least-- {
		for p, from := range targets {
			if from != nobody && held[from] <= quota[from] {
				continue
			}
			to := nobody
			for m, c := range claims {
				if held[m] < quota[m] && c.Warmth[int32(p)] >= least && (to == nobody || held[m] < held[to]) {
					to = m
				}
			}
			if to == nobody {
				continue
			}
			if from != nobody {
				held[from]--
			}
			targets[p] = to
			held[to]++
		}
	}
	return targets
}

// quotas gives the partitions that do not divide evenly to those who need no move for them.
func quotas(claims []claim, owners, held []int) []int {
	ready := make([]warmth, len(claims))
	order := make([]int, len(claims))
	for m, c := range claims {
		order[m] = m
		for p, owner := range owners {
			if owner == nobody {
				ready[m] += c.Warmth[int32(p)]
			}
		}
	}
	base := len(owners) / len(claims)
	slices.SortFunc(order, func(a, b int) int {
		return cmp.Or(
			cmp.Compare(max(held[b], base), max(held[a], base)),
			cmp.Compare(ready[b], ready[a]),
			cmp.Compare(claims[a].id, claims[b].id),
		)
	})
	quota := slices.Repeat([]int{base}, len(claims))
	for _, m := range order[:len(owners)%len(claims)] {
		quota[m]++
	}
	return quota
}

// addStandbys has other members follow each partition. Members who are left with
// no partition follow some even if no standbys are asked for.
func addStandbys(claims []claim, targets []int, shares []share) {
	wanted := 0
	spare := len(claims) > len(targets)
	for _, c := range claims {
		wanted = max(wanted, c.Standbys)
	}
	if spare {
		wanted = max(wanted, 1)
	}
	busy := make([]int, len(claims))
	for _, m := range targets {
		busy[m] = 1
	}
	fairShare := (wanted*len(targets) + len(claims) - 1) / len(claims)
	if spare {
		fairShare = len(targets)
	}
	for i := range targets {
		p := int32(i)
		var free []int
		for m := range claims {
			if !slices.Contains(shares[m].Own, p) && !slices.Contains(shares[m].Follow, p) {
				free = append(free, m)
			}
		}
		// Who follows already goes on, unless that is more than its share.
		keeps := func(m int) warmth {
			if len(shares[m].Follow) >= fairShare {
				return cold
			}
			return claims[m].Warmth[p]
		}
		slices.SortStableFunc(free, func(a, b int) int {
			return cmp.Or(
				cmp.Compare(busy[a], busy[b]),
				cmp.Compare(keeps(b), keeps(a)),
				cmp.Compare(len(shares[a].Follow), len(shares[b].Follow)),
			)
		})
		for _, m := range free[:min(wanted, len(free))] {
			shares[m].Follow = append(shares[m].Follow, p)
		}
	}
}
