package overlay_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/internal/storage/txlog/embedded"
	"example.com/weir/internal/storage/txlog/overlay"
	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/tabletest"
)

// A table that lies over another reads as a changed copy of that would, and leaves it as it was.
func TestAnOverlaidTableReadsAsACopy(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	key := func() []byte { return fmt.Appendf(nil, "%03d", random.IntN(400)) }
	shows := func(key []byte) bool { return key[2] != '7' }
	base := tabletest.Map{}
	for range 200 {
		base.Put(key(), []byte("base"))
	}
	original, model := fmt.Sprint(base), maps.Clone(base)
	maps.DeleteFunc(model, func(key string, _ []byte) bool { return !shows([]byte(key)) })

	top, err := embedded.Open(vfs.NewMem(), "/log", embedded.Memory{StoreBytes: 1 << 20, DeferredBytes: 1 << 20})
	testkit.Must(t, err)
	defer func() { testkit.Must(t, top.Close()) }()
	log := overlay.New(top)
	testkit.Must(t, log.Create(t.Context(), 1, txlog.Topic{Name: "state", Table: true}))
	log.Lay("state", 0, overlay.Base{Ranger: base, Shows: shows})
	owner, err := log.Own(t.Context(), "state", 0)
	testkit.Must(t, err)
	defer owner.Close()

	for round := range 60 {
		var txn txlog.Txn
		for range 10 {
			changed, deletes := key(), random.IntN(2) == 0
			for _, w := range []table.Writer{&txn, model} {
				if deletes {
					w.Delete(changed)
				} else {
					w.Put(changed, fmt.Append(nil, round))
				}
			}
		}
		testkit.Must(t, owner.Commit(t.Context(), &txn))
		from, limit := key(), 1+random.IntN(300)
		testkit.Equal(t, "what is read", read(t, owner, from, limit), read(t, model, from, limit))
	}
	testkit.Equal(t, "the base", fmt.Sprint(base), original)
}

// read reads in every way, and stops each after some keys.
func read(t *testing.T, r table.Ranger, key []byte, limit int) string {
	text, err := r.Get(nil, key)
	testkit.Must(t, err)
	visitor := func() func(key, value []byte) error {
		left := limit
		text = append(text, '\n')
		return func(key, value []byte) error {
			text = fmt.Appendf(text, " %s=%s", key, value)
			left--
			if left == 0 {
				return table.ErrStop
			}
			return nil
		}
	}
	testkit.Must(t, r.Scan(nil, visitor()))
	testkit.Must(t, r.Scan(key[:1], visitor()))
	testkit.Must(t, r.Range(key, []byte("5"), false, visitor()))
	testkit.Must(t, r.Range([]byte("0"), key, true, visitor()))
	testkit.Must(t, r.Pick([][]byte{[]byte("0"), key, []byte("5")}, visitor()))
	return string(text)
}
