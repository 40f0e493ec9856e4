package embedded

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"example.com/weir/internal/storage/txlog"
)

// CheckSeal implements txlog.Sealer.
func (*Log) CheckSeal(context.Context, string) error { return nil }

// Seal implements txlog.Sealer. It stores nothing, as all senders end with this process.
func (l *Log) Seal(_ context.Context, stream string) error {
	l.mu.Lock()
	l.sealed = append(l.sealed, stream)
	seats := slices.Collect(maps.Values(l.seats))
	l.mu.Unlock()

	// A commit that was let through before holds one of these until it has delivered its messages.
	for _, s := range seats {
		s.Lock()
		s.Unlock() //nolint:staticcheck // it only waits
	}
	l.closing.Lock()
	defer l.closing.Unlock()
	return nil
}

// takesMessages fails for a stream that is sealed or gone. It needs l.mu.
func (l *Log) takesMessages(s slot) error {
	err := l.exists(s)
	if err == nil && slices.Contains(l.sealed, s.topic) {
		return fmt.Errorf("%s: %w", s.topic, txlog.ErrSealed)
	}
	return err
}
