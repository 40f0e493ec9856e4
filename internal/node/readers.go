package node

import (
	"context"
	"time"

	"go.uber.org/zap"

	"example.com/weir/internal/base/retry"
	"example.com/weir/internal/engine/collector"
	"example.com/weir/internal/engine/tasks"
	"example.com/weir/rebalance"
)

const leastSharedText = 256 << 10

// readerBeat has a dead reader's task go to another before its partitions do. Its
// range is narrow enough for nodes with any two session timeouts to work together.
func readerBeat(sessionTimeout time.Duration) time.Duration {
	return min(max(sessionTimeout/6, time.Second/2), time.Second)
}

// readers returns nil if no other process can be on the log.
func (d *deployment) readers() *collector.Readers {
	if !d.coordinator.Shared() {
		return nil
	}
	return &collector.Readers{
		Name: d.backend.NodeName,
		Listen: func(ctx context.Context) (tasks.Channel, error) {
			return tasks.Listen(ctx, d.coordinator, d.topics.Readers())
		},
		Peers: func(ctx context.Context) (workers, collectors []string, _ error) {
			workerPeers, collectorPeers, err := d.peers(ctx)
			return instances(workerPeers), instances(collectorPeers), err
		},
		Beat:       readerBeat(d.options.Node.SessionTimeout),
		Now:        time.Now,
		LeastBytes: leastSharedText,
	}
}

func instances(peers []rebalance.Peer) (names []string) {
	for _, peer := range peers {
		names = append(names, peer.Instance)
	}
	return names
}

// whileReading runs main, and meanwhile reads for the active collector. That can do without, so no failure is final.
func (r *runner) whileReading(ctx context.Context, isWorker bool, main func(context.Context) error) error {
	config := r.deployment.collectorConfig()
	if config.Readers == nil {
		return main(ctx)
	}
	return alongside(ctx, func(ctx context.Context) error {
		backoff := retry.Backoff{Shortest: time.Second, Longest: 10 * time.Minute}
		for {
			err := collector.Serve(ctx, config, isWorker)
			if stopped := retry.Sleep(ctx, backoff.Next()); stopped != nil {
				return stopped
			}
			r.logger.Warn("this node cannot share the reading of input; trying again", zap.Error(err))
		}
	}, main)
}
