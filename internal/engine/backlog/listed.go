package backlog

import (
	"context"
	"time"

	"go.uber.org/zap"

	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
)

const (
	// A check that ends sooner is not worth a commit, as its plan follows at once.
	announceAfter = 250 * time.Millisecond
	renewInterval = 5 * time.Second
	// The life of an announcement covers two renewals that fail, or clocks that differ as much.
	listedLife = 15 * time.Second
)

var listedKey = []byte(table.BacklogListed)

// Listed is an estimate of input that a collector is checking, and so has yet to plan.
type Listed struct {
	Records int64 `json:"records"`
	// Batch is the one that it is for. Once that has begun, its plan counts instead.
	Batch uint64 `json:"batch"`
}

// announcement is a Listed as stored. It lapses, so that a collector that dies leaves nothing behind.
type announcement struct {
	Listed
	Until time.Time `json:"until"`
}

// Announce keeps the estimate in a backlog table until done is called. It writes beside the collector,
// which commits nothing while it checks. A failure only delays the workers, so it is only logged.
func (l Listed) Announce(log txlog.Log, topic string, logger *zap.Logger) (done func()) {
	send := func(value []byte) {
		ctx, cancel := context.WithTimeout(context.Background(), renewInterval)
		defer cancel()
		var txn txlog.Txn
		txn.Insert(topic, listedKey, value)
		if err := log.Send(ctx, &txn); err != nil {
			logger.Warn("cannot add the input that is being checked to the backlog", zap.Error(err))
		}
	}
	checked, ended := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		for wait := announceAfter; ; wait = renewInterval {
			select {
			case <-time.After(wait):
				send(format.Marshal(announcement{l, time.Now().Add(listedLife)}))
			case <-checked:
				if wait != announceAfter {
					send(nil)
				}
				return
			}
		}
	}()
	return func() {
		close(checked)
		<-ended
	}
}

// readListed returns the records of an announcement that still holds, given the latest batch.
func readListed(view table.Reader, batch uint64) (int64, error) {
	var a announcement
	_, err := table.Load(view, listedKey, format, &a)
	if err != nil || a.Batch <= batch || time.Now().After(a.Until) {
		return 0, err
	}
	return a.Records, nil
}
