package worker

import (
	"context"
	"errors"
	"slices"
	"time"

	"example.com/weir/dedup"
	"example.com/weir/internal/base/retry"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/record"
	"example.com/weir/internal/storage/txlog"
)

// receive returns the messages to handle next, if any come in time. No commit may
// come between them, as it would cover them all.
func (s *stage) receive(ctx context.Context, topic string, wait time.Duration) ([][]byte, error) {
	if s.progress.Index == 0 && s.dedup != nil && !s.dedup.FullyLoaded() {
		return s.receiveAndLoadKeys(ctx, topic, wait)
	}
	data, err := s.nextMessage(ctx, topic, wait)
	if data == nil {
		return nil, err
	}
	return append(s.messages[:0], data), nil
}

// nextMessage keeps the turn only if there is nothing to wait for. It takes the end of ctx for no message.
func (s *stage) nextMessage(ctx context.Context, topic string, wait time.Duration) ([]byte, error) {
	if !s.owner.Ready(topic) {
		s.turn.give()
	}
	data, err := s.owner.Next(ctx, topic, wait)
	if errors.Is(err, ctx.Err()) {
		err = nil
	}
	if message, _ := frame.Parse(data); message.Kind == frame.KindTicket {
		return s.redeem(ctx, message)
	}
	return data, err
}

// A ticket that has been read is redeemed for this long after a stop, as the last commit covers it.
const redeemGrace = 3 * time.Second

// redeem fetches the bundle that a ticket stands for.
func (s *stage) redeem(stop context.Context, message frame.Message) ([]byte, error) {
	var ticket txlog.Ticket
	if err := message.Marker(frame.KindTicket, &ticket); err != nil {
		return nil, err
	}
	shuffle, found := s.Log.(txlog.Shuffle)
	if !found {
		return nil, s.outOfStep(message)
	}
	s.turn.give()
	ctx, cancel := retry.WithGrace(stop, redeemGrace)
	defer cancel()
	return shuffle.Get(ctx, s.Topics.Shuffle(), ticket)
}

// receiveAndLoadKeys is receive for a partition whose dedup keys are not in memory. It takes
// all the frames that are there and fit, so that they share one pass over the stored keys.
func (s *stage) receiveAndLoadKeys(
	ctx context.Context, topic string, wait time.Duration,
) (messages [][]byte, err error) {
	if s.dedup.PendingBytes() > 0 {
		return nil, s.commit(ctx)
	}
	var keys []dedup.Key
	const bytesPerKey = 80 // in the filter, the tag table and a run
	size := 0
	limit := s.keyLimits().TableBytes
	hasRoom := func() bool { return size+bytesPerKey*len(keys) < limit && s.fitsInterval(len(keys)) }
	for ; size == 0 || hasRoom(); wait = 0 {
		data, err := s.nextMessage(ctx, topic, wait)
		if err != nil {
			return nil, err
		}
		if data == nil {
			break
		}
		messages = append(messages, slices.Clone(data))
		size += len(data)
		ended := false
		err = frame.Each(data, func(message frame.Message) (err error) {
			ended = message.Kind == frame.KindEnd
			keys, err = s.appendKeys(keys, message)
			return err
		})
		if err != nil {
			return nil, err
		}
		if ended {
			break
		}
	}
	if len(keys) == 0 {
		return messages, nil
	}
	return messages, s.dedup.LoadMatching(keys)
}

// appendKeys appends the dedup keys that a message has or frees.
func (s *stage) appendKeys(keys []dedup.Key, message frame.Message) (_ []dedup.Key, err error) {
	if message.Kind == frame.KindFree {
		freed, err := freedKeys(message)
		return append(keys, freed...), err
	}
	if message.HasRecords() {
		err = s.reader.Each(message, func(c *record.Chunk) error {
			keys = append(keys, s.keysOf(c)...)
			return nil
		})
	}
	return keys, err
}

// fitsInterval reports whether the rate limit, which all partitions share, lets that many records through
// between two commits.
func (s *stage) fitsInterval(records int) bool {
	if s.Rate == nil {
		return true
	}
	allowed := float64(s.Rate.Limit()) * s.CommitInterval.Seconds()
	return float64(records*s.Plan.Partition.MaxScaleFactor) < allowed
}
