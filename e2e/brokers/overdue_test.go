package brokers

import (
	"context"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/weir/internal/testkit"
	"example.com/weir/queue"
)

// These brokers abort nothing by themselves, so only the queue's worker can end the wait.
func (c *cluster) aDeadSendersTransactionIsAborted(t *testing.T) {
	h := testkit.Embedded(t)
	h.Write("queues.yaml", "queues: {standard: {partitions: 1}}")
	prefix := testkit.Name()
	client, err := queue.Open(h.Context(), queue.Options{Kafka: queue.Kafka{Brokers: c.Brokers, TopicPrefix: prefix}}, h.Path("queues.yaml"))
	h.Must(err)
	h.Cleanup(func() { h.Must(client.Close()) })
	var ran testkit.Notes
	h.Must(client.Register(queue.Handler("note", func(_ context.Context, j queue.Job[any]) error {
		ran.Add(j.ID)
		return nil
	})))
	h.Go(client.Work)
	_, err = client.Add(h.Context(), queue.New{Handler: "note", ID: "before"})
	h.Must(err)
	ran.Await(t, "before")

	dead := c.Client(t, kgo.TransactionalID(prefix+".dead"), kgo.TransactionTimeout(time.Second))
	h.Must(dead.BeginTransaction())
	h.Must(dead.ProduceSync(h.Context(), &kgo.Record{Topic: prefix + "._queues.standard.commands", Value: []byte("half")}).FirstErr())
	_, err = client.Add(h.Context(), queue.New{Handler: "note", ID: "after"})
	h.Must(err)
	ran.Await(t, "before after")
}
