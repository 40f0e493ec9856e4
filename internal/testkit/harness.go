package testkit

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Harness is one test, its folder, and the log that its programs run on.
// A package that needs more embeds it in a type of its own.
type Harness struct {
	*testing.T
	*Folder
	// Env has variables for the programs. They get none of the test's own WEIR_ variables.
	Env []string
	// Cluster has the test's topics. Its fields are empty on the embedded log.
	Cluster *Cluster
}

// New returns a harness with an empty folder, on the embedded log.
func New(t *testing.T) *Harness {
	return &Harness{T: t, Folder: NewFolder(t), Cluster: &Cluster{}}
}

// Embedded is New for a test that runs in parallel with others.
func Embedded(t *testing.T) *Harness {
	t.Parallel()
	return New(t)
}

// OnKafka is Embedded with topics of the test's own, on the cluster of Brokers.
func OnKafka(t *testing.T) *Harness {
	t.Helper()
	Brokers(t)
	return Embedded(t).WithKafka()
}

// OnBoth runs a test twice, as the parallel subtests "embedded" and "kafka".
func OnBoth(t *testing.T, test func(*Harness)) {
	t.Parallel()
	t.Run("embedded", func(t *testing.T) { test(Embedded(t)) })
	t.Run("kafka", func(t *testing.T) { test(OnKafka(t)) })
}

// WithKafka returns a harness for the same folder whose programs run on Kafka. The receiver stays as it is.
func (h *Harness) WithKafka() *Harness {
	h.Helper()
	other := *h
	other.Cluster = Connect(h)
	other.Env = slices.Concat(h.Env, []string{
		"WEIR_BROKERS=" + strings.Join(other.Cluster.Brokers, ","),
		"WEIR_TOPIC_PREFIX=" + other.Cluster.Prefix,
	})
	return &other
}

// IsEmbedded reports whether the programs run on the embedded log.
func (h *Harness) IsEmbedded() bool { return h.Cluster.Brokers == nil && h.Cluster.Database == "" }

// Must ends the test on an error.
func (h *Harness) Must(err error) {
	h.Helper()
	Must(h.T, err)
}

// Assert ends the test with the message unless the claim holds.
func (h *Harness) Assert(holds bool, format string, args ...any) {
	h.Helper()
	if !holds {
		h.Fatalf(format, args...)
	}
}

// Until waits for a condition to return nil, as the function Until does.
func (h *Harness) Until(condition func() error) {
	h.Helper()
	Until(h.T, condition)
}

// Go runs a function in the background until stop is called or the test ends.
// Either cancels its context and waits for it, and its error then fails the test.
func (h *Harness) Go(run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(h.Context()))
	ended := make(chan error, 1)
	go func() { ended <- run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			h.Errorf("in the background: %v", err)
		}
	})
	h.Cleanup(stop)
	return stop
}
