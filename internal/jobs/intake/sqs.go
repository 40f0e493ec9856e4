package intake

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/weir/internal/base/retry"
	"example.com/weir/internal/connect/client"
	"example.com/weir/internal/jobs/handler"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/profiles"
)

// moreReceives is how many further requests are made at once when SQS has a backlog, to share one commit.
const moreReceives = 15

type sqsSource struct {
	settings *profiles.SQS
	queue    string // that the jobs are for
	client   *client.SQS
	working  bool // the last Take succeeded
	// added has messages whose jobs are durable. While they cannot be deleted, none are received.
	added []client.SQSMessage
}

// NewSQS returns a queue on SQS, whose messages are jobs for a queue of Weir's.
func NewSQS(settings *profiles.SQS, queue string) Source {
	return &sqsSource{settings: settings, queue: queue}
}

func (s *sqsSource) Close() {
	if s.client != nil {
		s.client.Close()
	}
}

// Take has no queue to skip, as that is in the file which names the source.
func (s *sqsSource) Take(ctx context.Context, _ []string, add func([]Arrival) error) (err error) {
	defer func() { s.working = err == nil }()
	if s.client == nil {
		if s.client, err = client.NewSQS(s.settings, client.SQSLongestWait); err != nil {
			return err
		}
	}
	if err := s.deleteAdded(ctx); err != nil {
		return err
	}
	messages, err := s.receive(ctx)
	if err != nil || len(messages) == 0 {
		return err
	}
	arrivals := make([]Arrival, len(messages))
	for i, m := range messages {
		arrivals[i] = s.arrivalOf(m)
	}
	if err := add(arrivals); err != nil {
		return err
	}
	for i, m := range messages {
		if !arrivals[i].Left {
			s.added = append(s.added, client.SQSMessage{Receipt: m.Receipt})
		}
	}
	return s.deleteAdded(ctx)
}

// receive keeps each group in order. SQS gives out no later message of a group before the earlier ones are
// deleted, but in one answer with them.
func (s *sqsSource) receive(ctx context.Context) ([]client.SQSMessage, error) {
	wait := client.SQSLongestWait
	if !s.working { // so that the end of a failure soon shows
		wait = time.Second
	}
	first, err := s.client.Receive(ctx, wait)
	if len(first) < client.SQSBatch {
		return first, err
	}
	more := make([][]client.SQSMessage, moreReceives)
	var receiving sync.WaitGroup
	for i := range more {
		// What has come must be added all the same. The next Take meets a failure that lasts.
		receiving.Go(func() { more[i], _ = s.client.Receive(ctx, 0) })
	}
	receiving.Wait()
	return append(first, slices.Concat(more...)...), nil
}

func (s *sqsSource) deleteAdded(ctx context.Context) error {
	ctx, stop := retry.WithGrace(ctx, deletingGrace)
	defer stop()
	var deleting errgroup.Group
	for some := range slices.Chunk(s.added, client.SQSBatch) {
		deleting.Go(func() error { return s.client.Delete(ctx, some) })
	}
	if err := deleting.Wait(); err != nil {
		return fmt.Errorf("cannot delete the messages whose jobs were added: %w", err)
	}
	s.added = nil
	return nil
}

// arrivalOf takes the id, the key and the label that Weir has sent a message with. So a job that was sent
// twice arrives once, and with its key as it was.
func (s *sqsSource) arrivalOf(m client.SQSMessage) Arrival {
	attribute := func(name string) string {
		text, err := url.PathUnescape(m.Attributes[name])
		if err != nil {
			return m.Attributes[name]
		}
		return text
	}
	key := attribute(handler.SQSKey)
	if m.Group != "" && m.Group != handler.SQSGroup(key) {
		key = m.Group
	}
	return Arrival{ID: m.ID, Job: machine.Job{
		Queue: s.queue,
		ID:    attribute(handler.SQSSendingID),
		Key:   key,
		Label: attribute(handler.SQSLabel),
		By:    "sqs:" + s.settings.Name,
		Args:  []byte(m.Body),
	}}
}
