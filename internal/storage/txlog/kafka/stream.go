package kafka

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/weir/internal/base/codec"
)

// stream turns a partition's records back into messages.
type stream struct {
	*cursor
	fetched   []*kgo.Record
	committed int64 // the position in the table
	arrivals  chan arrival
}

// arrival is one fetch of a watched stream, and the cursor after it.
type arrival struct {
	cursor
	records []*kgo.Record
	err     error
}

// watch fetches in the background, one fetch ahead of read.
func (s *stream) watch(ctx context.Context, wake func()) {
	s.arrivals = make(chan arrival, 1)
	go func(a arrival) {
		var blocked blockage
		for a.err == nil {
			a.records, a.err = a.fetch(ctx, lookInterval)
			if a.err == nil && len(a.records) == 0 {
				blocked.check(ctx, &a.cursor)
				continue
			}
			select {
			case s.arrivals <- a:
				wake()
			case <-ctx.Done():
				return
			}
		}
	}(arrival{cursor: *s.cursor})
}

// position is the offset after all that read has returned.
func (s *stream) position() int64 {
	if len(s.fetched) > 0 {
		return s.fetched[0].Offset
	}
	return s.next
}

func (s *stream) read(ctx context.Context, wait time.Duration) ([]byte, error) {
	deadline := time.Now().Add(wait)
	asked := false
	for {
		for len(s.fetched) > 0 {
			message, err := s.assemble(ctx)
			if err != nil {
				return nil, err
			}
			s.fetched = s.fetched[1:]
			if len(s.fetched) == 0 {
				s.fetched = nil // frees the response
			}
			if message != nil {
				return message, nil
			}
		}
		if s.arrivals != nil {
			if len(s.arrivals) == 0 {
				return nil, nil
			}
			a := <-s.arrivals
			if a.err != nil {
				return nil, a.err
			}
			*s.cursor, s.fetched = a.cursor, a.records
			continue
		}
		left := max(0, time.Until(deadline))
		if left == 0 && asked && s.next >= s.stableEnd {
			return nil, nil
		}
		var err error
		if s.fetched, err = s.fetch(ctx, left); err != nil {
			return nil, err
		}
		asked = true
	}
}

// assemble returns the message that starts at the first fetched record, or nil
// if that is a later piece. Pieces of several producers interleave, so it looks
// ahead for its own and leaves the rest. The position thus stays a plain offset.
func (s *stream) assemble(ctx context.Context) ([]byte, error) {
	first := s.fetched[0]
	key, err := keyOf(first)
	if err == nil && key[0] != kindMessage && key[0] != kindMessagePiece {
		err = recordFormat.Damaged()
	}
	if err != nil {
		return nil, fmt.Errorf("%s, offset %d: %w", s.slot, first.Offset, err)
	}
	if key[0] == kindMessagePiece {
		return nil, nil
	}
	header := codec.Reader{Rest: key[1:]}
	size := header.Uint()
	message := slices.Clip(first.Value)
	ahead := *s.cursor
	records := s.fetched[1:]
	for uint64(len(message)) < size {
		if len(records) == 0 {
			if records, err = ahead.fetch(ctx, maxFetchWait); err != nil {
				return nil, err
			}
			continue
		}
		if records[0].ProducerID == first.ProducerID {
			message = append(message, records[0].Value...)
		}
		records = records[1:]
	}
	return message, nil
}
