package postgres

import (
	"context"
	"fmt"
	"sync/atomic"

	"example.com/weir/internal/storage/txlog"
)

// stream is a stream's partition, as its owner reads it.
type stream struct {
	slot     slot
	id       int64 // 0 until it is first read
	consumed int64 // the entries up to here are deleted
	taken    place // the latest that Next has returned
	fetched  []entry

	stale   atomic.Bool // the server may have more than was fetched
	changed signal
	unwatch func()
}

func (l *Log) newStream(at slot) *stream {
	s := &stream{slot: at, changed: newSignal()}
	s.stale.Store(true)
	s.unwatch = l.listener.watch(at, func() {
		s.stale.Store(true)
		s.changed.raise()
	})
	return s
}

// fetch reads on from the latest message that was taken.
func (s *stream) fetch(ctx context.Context, l *Log) error {
	p, err := l.read(ctx, s.slot, s.taken.Position)
	if err != nil {
		return err
	}
	if (s.id != 0 && s.id != p.id) || (s.taken.Position > s.consumed && p.anchor != s.taken) {
		return fmt.Errorf("%s: %w, as a message that was read is no longer there", s.slot, txlog.ErrLost)
	}
	if s.id == 0 { // the first message that is there is the first unread
		s.id, s.consumed = p.id, p.head
		if len(p.entries) > 0 {
			s.consumed = p.entries[0].Position - 1
		}
		s.taken.Position = s.consumed
	}
	last := s.taken.Position
	for _, e := range p.entries {
		last++
		if e.Position != last {
			return gap(s.slot, last)
		}
	}
	switch {
	case last < p.head && len(p.entries) == 0:
		return gap(s.slot, last+1)
	case last > p.head:
		return fmt.Errorf("%s: %w, as the stream has gone back", s.slot, txlog.ErrLost)
	case last < p.head:
		s.stale.Store(true)
	}
	s.fetched = p.entries
	return nil
}

func (s *stream) take() ([]byte, error) {
	e := s.fetched[0]
	s.fetched[0] = entry{}
	s.fetched, s.taken = s.fetched[1:], e.place
	return e.unpack()
}
