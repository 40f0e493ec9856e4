package rebalance

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/zap"

	"example.com/weir/internal/storage/txlog/embedded"
	"example.com/weir/internal/testkit"
)

// loneMember returns a member of a group with three partitions, on an embedded log.
func loneMember(t *testing.T, run func(ctx context.Context, partition int) error) (*Member, *embedded.Log) {
	log, err := embedded.Open(vfs.NewMem(), "data", embedded.Memory{})
	testkit.Must(t, err)
	t.Cleanup(func() { _ = log.Close() })
	return NewMember(Config{
		Coordinator: log, Group: "g", Instance: "ana", Address: "here", Digest: "plan", Partitions: 3, Standbys: 1, Logger: zap.NewNop(),
		Partition: func(number int) Work {
			return WorkFunc(func(ctx context.Context) error { return run(ctx, number) })
		},
	}), log
}

func TestALoneMemberRunsEveryPartitionUntilItIsStopped(t *testing.T) {
	var running atomic.Int32 // a bit for each
	m, log := loneMember(t, func(ctx context.Context, partition int) error {
		running.Add(1 << partition)
		defer running.Add(-1 << partition)
		<-ctx.Done()
		return ctx.Err()
	})
	peers := func() string { return fmt.Sprint(Peers(t.Context(), log, "g")) }
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- m.Run(ctx) }()
	testkit.Eventually(t, "the partitions that run", running.Load, 0b111)
	testkit.Equal(t, "those owned and followed", fmt.Sprint(m.Partitions()), "[0 1 2] []")
	testkit.Equal(t, "the peers", peers(), "[{ana here plan [0 1 2]}] <nil>")
	stop()
	testkit.Must(t, <-ended)
	testkit.Equal(t, "the partitions that still run", running.Load(), 0)
	testkit.Equal(t, "the peers", peers(), "[] <nil>")
}

type closedWork struct {
	WorkFunc
	open *atomic.Int32
}

func (w closedWork) Close() { w.open.Add(-1) }

func TestWorkIsClosedWhenItIsGivenUp(t *testing.T) {
	m, _ := loneMember(t, nil)
	var open atomic.Int32
	m.config.Partition = func(int) Work {
		open.Add(1)
		return closedWork{func(ctx context.Context) error {
			<-ctx.Done()
			return ctx.Err()
		}, &open}
	}
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- m.Run(ctx) }()
	testkit.Eventually(t, "the work that is open", open.Load, 3)
	stop()
	testkit.Must(t, <-ended)
	testkit.Equal(t, "the work that is still open", open.Load(), 0)
}

func TestOnePartitionsErrorStopsTheMember(t *testing.T) {
	failure := errors.New("no room")
	m, _ := loneMember(t, func(ctx context.Context, partition int) error {
		if partition == 1 {
			return failure
		}
		<-ctx.Done()
		return ctx.Err()
	})
	testkit.Equal(t, "the error", m.Run(t.Context()), failure)
}
