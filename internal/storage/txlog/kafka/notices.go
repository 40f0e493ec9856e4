package kafka

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Notices is a brief topic, where each notice goes to all who are listening at
// the time. One may be lost, so nothing that matters may rest on it.
type Notices struct {
	log    *Log
	topic  string
	client *kgo.Client
}

// OpenNotices connects to a topic that exists.
func (l *Log) OpenNotices(topic string) (*Notices, error) {
	client, err := kgo.NewClient(slices.Concat(l.options, []kgo.Opt{
		kgo.DefaultProduceTopic(topic), kgo.DisableIdempotentWrite(), kgo.ProducerLinger(0),
		kgo.ProducerBatchMaxBytes(batchBytes),
		kgo.RecordDeliveryTimeout(10 * time.Second), kgo.MaxBufferedBytes(64 << 20), kgo.FetchMaxWait(maxFetchWait),
	})...)
	return &Notices{l, topic, client}, err
}

// Post sends a notice, and does not wait.
func (n *Notices) Post(notice []byte) {
	n.client.TryProduce(context.Background(), &kgo.Record{Value: notice}, nil)
}

// Listen calls visit with each notice that is posted after it returns, until Close. Call it once.
func (n *Notices) Listen(ctx context.Context, visit func(notice []byte)) error {
	err := n.log.retry(ctx, func() error {
		ends, err := n.log.admin.ListEndOffsets(ctx, n.topic)
		if err == nil {
			err = ends.Error()
		}
		if err == nil {
			n.client.AddConsumePartitions(ends.KOffsets())
		}
		return err
	})
	if err != nil {
		return err
	}
	go func(ctx context.Context) {
		for fetches := kgo.Fetches(nil); !fetches.IsClientClosed(); {
			fetches = n.client.PollFetches(ctx)
			fetches.EachRecord(func(r *kgo.Record) { visit(r.Value) })
		}
	}(context.WithoutCancel(ctx))
	return nil
}

// Close gives the last notices a moment to leave.
func (n *Notices) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = n.client.Flush(ctx) // a notice may be lost
	n.client.Close()
}
