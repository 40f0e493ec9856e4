package collector_test

import (
	"bytes"
	"context"
	"errors"
	"testing"

	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/internal/testkit"
)

var errUnreadable = errors.New("the index cannot be read")

// unreadableIndex is a log whose owners cannot look up the files that are gone.
type unreadableIndex struct{ txlog.Log }

func (l unreadableIndex) Own(ctx context.Context, name string, partition int) (txlog.Owner, error) {
	owner, err := l.Log.Own(ctx, name, partition)
	return blindOwner{owner}, err
}

type blindOwner struct{ txlog.Owner }

func (o blindOwner) Range(from, to []byte, backwards bool, visit func(key, value []byte) error) error {
	if bytes.HasPrefix(from, []byte(table.CatalogGoneIndex)) {
		return errUnreadable
	}
	return o.Owner.Range(from, to, backwards, visit)
}

func TestAFileThatCannotBeLookedUpIsNotTakenForNew(t *testing.T) {
	b := newBench(t)
	b.writeIDs("in/a.csv", 1, 5)
	testkit.Must(t, b.collectOn(b.config.Log))
	b.Remove("in/a.csv")
	testkit.Must(t, b.collectOn(b.config.Log))

	b.writeIDs("in/again.csv", 1, 5)
	err := b.collectOn(unreadableIndex{b.config.Log})
	testkit.Equal(t, "the failure is reported", errors.Is(err, errUnreadable), true)
	testkit.Must(t, b.collectOn(b.config.Log))
	ids, _ := b.take()
	testkit.Equal(t, "records sent", len(ids), 5)
}
