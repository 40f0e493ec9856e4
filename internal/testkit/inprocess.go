package testkit

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Clock runs as the system's does, and can be moved. It is safe for concurrent use.
type Clock struct{ ahead atomic.Int64 }

// Now returns the clock's time.
func (c *Clock) Now() time.Time { return time.Now().Add(c.Ahead()) }

// Ahead returns how far the clock has been moved.
func (c *Clock) Ahead() time.Duration { return time.Duration(c.ahead.Load()) }

// Advance moves the clock forward.
func (c *Clock) Advance(d time.Duration) { c.ahead.Add(int64(d)) }

// Set moves the clock to a time, from which it runs on.
func (c *Clock) Set(now time.Time) { c.ahead.Store(int64(time.Until(now))) }

// Notes records what a test's handlers have seen, in order. It is safe for concurrent use.
type Notes struct {
	mu    sync.Mutex
	notes []string
}

// Add adds a note, formatted as by fmt.Sprint.
func (n *Notes) Add(text ...any) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.notes = append(n.notes, fmt.Sprint(text...))
}

// All returns the notes so far.
func (n *Notes) All() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.notes)
}

// String joins the notes with spaces.
func (n *Notes) String() string { return strings.Join(n.All(), " ") }

// Await waits until String returns want.
func (n *Notes) Await(t testing.TB, want string) {
	t.Helper()
	Eventually(t, "the notes", n.String, want)
}
