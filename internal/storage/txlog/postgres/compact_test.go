package postgres

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"example.com/weir/internal/storage/txlog"
	"example.com/weir/internal/testkit"
)

// filler returns a value that starts with a number, and is quick to compress.
func filler(number, size int) string { return fmt.Sprint(number, strings.Repeat(".", size)) }

func (n *node) entries() int64 { return n.number("SELECT count(*) FROM weir_entries") }

// The table takes several commits to copy, and changes hands meanwhile. One view keeps up, and one falls behind.
func TestAChangelogStaysSmallAndWholeThroughHandOvers(t *testing.T) {
	n := newNode(t)
	owners := []*node{n, n.other()}
	random := rand.New(rand.NewPCG(1, 2))
	var views [2]txlog.View
	for i := range views {
		var err error
		views[i], err = n.log.View(t.Context(), n.Table, 0)
		n.Must(err)
		defer views[i].Close()
	}
	const keys, valueBytes = 60, 20_000
	want := contents{}
	for turn := range 45 {
		owners[random.IntN(2)].With(0, func(o txlog.Owner) {
			for range 1 + random.IntN(4) {
				changes := contents{}
				for range 6 {
					changes[fmt.Sprint(random.IntN(keys))] = filler(random.Int(), valueBytes)
				}
				changes[fmt.Sprint(random.IntN(keys))] = ""
				n.Must(n.Commit(o, changes))
				maps.Copy(want, changes)
				maps.DeleteFunc(want, func(_, value string) bool { return value == "" })
			}
			n.Holds(o, want)
		})
		for i, interval := range []int{1, 22} {
			if turn%interval == 0 {
				n.Must(views[i].Refresh(t.Context()))
				n.Holds(views[i], want)
			}
		}
		if stored := n.entries(); stored > 40 {
			t.Fatalf("after %d turns the changelog has %d entries", turn, stored)
		}
	}
	n.other().With(0, func(o txlog.Owner) { n.Holds(o, want) })
}

func TestAViewCompactsATableThatHasNoOwner(t *testing.T) {
	n := newNode(t)
	view, err := n.log.View(t.Context(), n.Shared, 0)
	n.Must(err)
	defer view.Close()
	want := contents{}
	for i := range 40 {
		key := fmt.Sprint(min(i, 3))
		want[key] = filler(i, 60_000)
		var txn txlog.Txn
		txn.Insert(n.Shared, []byte(key), []byte(want[key]))
		n.Must(n.log.Send(t.Context(), &txn))
		n.Must(view.Refresh(t.Context()))
	}
	testkit.Equal(t, "whether it is compacted", n.entries() < 25, true)
	fresh, err := n.other().log.View(t.Context(), n.Shared, 0)
	n.Must(err)
	defer fresh.Close()
	n.Holds(fresh, want)
}

func TestTheCacheOfADeletedTableIsDropped(t *testing.T) {
	n := newNode(t)
	gone := txlog.Topic{Name: n.Table + ".1", Table: true}
	n.Must(n.log.Create(t.Context(), 1, gone))
	for _, table := range []string{n.Table, gone.Name} {
		o, err := n.log.Own(t.Context(), table, 0)
		n.Must(err)
		n.Must(n.Commit(o, contents{"k": "v"}))
		o.Close()
	}
	n.Must(n.log.Delete(t.Context(), gone.Name))
	n.Must(n.log.pruneCache(t.Context()))
	testkit.Equal(t, "whether it is cached", n.log.Cached(gone.Name, 0), false)
	testkit.Equal(t, "whether the other is", n.log.Cached(n.Table, 0), true)
}
