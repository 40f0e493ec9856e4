package postgres

import (
	"context"
	"errors"

	"example.com/weir/internal/storage/txlog"
)

// Sends that wait together share a commit, up to about this size.
const sharedSendBytes = 8 << 20

// sender commits for those who own nothing, one commit at a time.
type sender struct {
	id      int64
	waiting chan send
	serial  int64 // of the latest commit
	inDoubt bool  // a commit may still be on its way, so the next must fence it
}

type send struct {
	appends appends
	done    chan error
}

// Send implements txlog.Log.
func (l *Log) Send(ctx context.Context, txn *txlog.Txn) error {
	a, err := appendsOf(txn)
	switch {
	case err != nil:
		return err
	case ctx.Err() != nil:
		return ctx.Err()
	case len(a) == 0:
		return nil
	}
	done := make(chan error, 1)
	select {
	case l.sender.waiting <- send{a, done}:
	case <-l.life.Done():
		return errClosed
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// sendWaiting commits sends until the log is closed.
func (l *Log) sendWaiting() {
	for {
		select {
		case first := <-l.sender.waiting:
			l.sendTogether(l.sender.gather(first))
		case <-l.life.Done():
			return
		}
	}
}

// gather returns a send and those that wait behind it.
func (s *sender) gather(first send) []send {
	sends := []send{first}
	for size := first.appends.size(); size < sharedSendBytes; {
		select {
		case next := <-s.waiting:
			sends = append(sends, next)
			size += next.appends.size()
		default:
			return sends
		}
	}
	return sends
}

func (l *Log) sendTogether(sends []send) {
	all := appends{}
	for _, one := range sends {
		for s, entries := range one.appends {
			all[s] = append(all[s], entries...)
		}
	}
	s := &l.sender
	s.serial++
	err := l.commit(l.life, commit{stamp: newStamp(), appends: all, sender: s.id, serial: s.serial, inDoubt: s.inDoubt})
	refused := err != nil && (!errors.Is(err, txlog.ErrLost) || errors.Is(err, txlog.ErrSealed))
	if !refused {
		s.inDoubt = err != nil
	}
	for _, one := range sends {
		if refused && len(sends) > 1 { // so that only the one at fault fails
			l.sendTogether([]send{one})
		} else {
			one.done <- err
		}
	}
}
