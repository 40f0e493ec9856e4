package backlog

import (
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/zap"

	"example.com/weir/internal/storage/txlog"
	"example.com/weir/internal/storage/txlog/embedded"
	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/tabletest"
)

func TestListedInputCountsUntilItsBatchBeginsOrItLapses(t *testing.T) {
	for what, c := range map[string]struct {
		catalog CatalogStatus
		life    time.Duration
		want    int64
	}{
		"being checked":      {CatalogStatus{Batch: 6}, time.Hour, 500},
		"planned":            {CatalogStatus{Batch: 7, Unread: 420}, time.Hour, 420},
		"sent":               {CatalogStatus{Batch: 7}, time.Hour, 0},
		"its collector died": {CatalogStatus{Batch: 6}, -time.Second, 0},
	} {
		table := tabletest.Map{}
		table.Put(listedKey, format.Marshal(announcement{Listed{Records: 500, Batch: 7}, time.Now().Add(c.life)}))
		commit(table, func(txn *txlog.Txn) { c.catalog.Save(txn, "backlog") })
		b, err := Read(table, 8)
		testkit.Must(t, err)
		testkit.Equal(t, what, b.Unread, c.want)
		testkit.Equal(t, what+": workers", int64(b.DesiredWorkers(100)), max(1, (c.want+99)/100))
	}
}

func TestListedInputIsWithdrawnThoughNoBatchBegins(t *testing.T) {
	log, err := embedded.Open(vfs.NewMem(), "/log", embedded.Memory{})
	testkit.Must(t, err)
	defer func() { testkit.Must(t, log.Close()) }()
	testkit.Must(t, log.Create(t.Context(), 1, txlog.Topic{Name: "backlog", Table: true}))
	unread := func() int64 {
		view, err := log.View(t.Context(), "backlog", 0)
		testkit.Must(t, err)
		defer view.Close()
		b, err := Read(view, 1)
		testkit.Must(t, err)
		return b.Unread
	}
	done := Listed{Records: 500, Batch: 1}.Announce(log, "backlog", zap.NewNop())
	testkit.Eventually(t, "while it is checked", unread, 500)
	done()
	testkit.Equal(t, "afterwards", unread(), 0)
}
