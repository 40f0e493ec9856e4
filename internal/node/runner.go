package node

import (
	"context"
	"errors"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"example.com/weir/internal/admin/gossip"
	"example.com/weir/internal/admin/monitor"
	"example.com/weir/internal/base/retry"
	"example.com/weir/internal/engine/backlog"
	"example.com/weir/internal/engine/collector"
	"example.com/weir/internal/engine/correction"
	"example.com/weir/internal/storage/backend"
	"example.com/weir/rebalance"
)

const (
	backlogInterval = 500 * time.Millisecond
	meetInterval    = 3 * time.Second
)

// runner is a node's part in one deployment.
type runner struct {
	*deployment
	node       *node
	workers    atomic.Pointer[rebalance.Member]
	collecting atomic.Bool
	failures   *failures
	backlog    atomic.Pointer[backlog.Backlog]
	api        *apiWorkflow
	checked    gate                 // opens once the collector has checked the state against the destination
	requests   chan operatorRequest // for its watching collector
}

// member completes a group's configuration with what is known of this node.
func (r *runner) member(config rebalance.Config) *rebalance.Member {
	config.Coordinator = r.coordinator
	config.Instance = r.backend.NodeName
	config.Digest = r.plan.Digest()
	config.Logger = r.logger
	config.SessionTimeout = r.options.Node.SessionTimeout
	if gossip := r.node.gossip.Load(); gossip != nil {
		config.Address = gossip.Address()
	}
	return rebalance.NewMember(config)
}

// joinWorkers processes this node's share of the partitions, and of the input, until ctx ends.
func (r *runner) joinWorkers(ctx context.Context) error {
	config := rebalance.Config{
		Group:      r.topics.Workers(),
		Table:      r.topics.State(),
		Partitions: r.partitions(),
		Standbys:   r.options.Node.Standbys,
		Partition:  func(number int) rebalance.Work { return r.partition(number) },
	}
	for stage := range r.plan.Stages {
		config.Streams = append(config.Streams, r.topics.Stage(stage))
	}
	member := r.member(config)
	r.workers.Store(member)
	return r.whileReading(ctx, true, member.Run)
}

// joinCollectors calls work whenever this node is the active collector. The
// catalog is a group's only partition, so the others keep it warm.
func (r *runner) joinCollectors(ctx context.Context, work func(context.Context) error) error {
	return r.member(rebalance.Config{
		Group: r.topics.Collectors(), Table: r.topics.Catalog(), Streams: []string{r.topics.Reports()}, Partitions: 1,
		Partition: func(int) rebalance.Work { return rebalance.WorkFunc(work) },
	}).Run(ctx)
}

// collectorConfig shows the wait for output by the backlog. The collector counts
// finished partitions, which all come at the very end.
func (r *runner) collectorConfig() collector.Config {
	config := r.deployment.collectorConfig()
	config.Corrector = correction.Corrector(r.correctionConfig())
	if r.isWatched() {
		config.Checking = func(listed backlog.Listed) func() {
			return listed.Announce(r.log, r.topics.Backlog(), r.logger)
		}
	}
	if r.options.Progress == nil {
		return config
	}
	var most int64
	config.Progress = func(phase string, done, total int64) {
		if b := r.backlog.Load(); phase == "processing" && b != nil {
			left := b.Steps(len(r.plan.Stages))
			most = max(most, left)
			done, total = most-left, most+1 // the last step is publishing
		}
		r.options.Progress(phase, done, total)
	}
	return config
}

// isWatched reports whether another process can see the backlog while this one runs.
func (r *runner) isWatched() bool { return r.coordinator.Shared() || r.options.Server.Listen != "" }

var errSuperseded = errors.New("a rescale has replaced the topics")

// observe keeps the backlog and the gossip current. It fails only with errSuperseded.
func (r *runner) observe(ctx context.Context) error {
	if !r.isWatched() && r.options.Progress == nil {
		<-ctx.Done()
		return nil
	}
	return alongside(ctx, func(ctx context.Context) error {
		var watching sync.WaitGroup
		defer watching.Wait()
		if r.options.Server.Listen != "" {
			watching.Go(func() { r.api.watch(ctx) })
		}
		for ctx.Err() == nil {
			r.logger.Debug("the backlog is not known", zap.Error(r.followBacklog(ctx)))
			r.backlog.Store(nil)
			_ = retry.Sleep(ctx, meetInterval)
		}
		return nil
	}, func(ctx context.Context) error {
		for retry.Sleep(ctx, meetInterval) == nil {
			if r.superseded(ctx) {
				return errSuperseded
			}
			if gossip := r.node.gossip.Load(); gossip != nil {
				workers, collectors, _ := r.peers(ctx) // tried again soon
				gossip.Meet(reachable(append(workers, collectors...)), true)
			}
		}
		return nil
	})
}

// followBacklog keeps r.backlog current until it fails.
func (r *runner) followBacklog(ctx context.Context) error {
	view, err := r.log.View(ctx, r.topics.Backlog(), 0)
	if err != nil {
		return err
	}
	defer view.Close()
	for {
		b, err := backlog.Read(view, r.partitions())
		if err != nil {
			return err
		}
		r.backlog.Store(&b)
		if err := errors.Join(retry.Sleep(ctx, backlogInterval), view.Refresh(ctx)); err != nil {
			return err
		}
	}
}

// reachable returns the peers' gossip addresses, but for those on another host's loopback.
func reachable(peers []rebalance.Peer) (addresses []string) {
	for _, peer := range peers {
		address, err := netip.ParseAddrPort(peer.Address)
		tag, here := strings.CutPrefix(peer.Instance, backend.NamePrefix())
		if err == nil && (!address.Addr().IsLoopback() || (here && !strings.Contains(tag, "-"))) {
			addresses = append(addresses, peer.Address)
		}
	}
	return addresses
}

// sample is how the runner stands now, for metrics and gossip.
func (r *runner) sample() monitor.Sample {
	s := monitor.Sample{
		Work: gossip.Work{Name: r.plan.Name, Collecting: r.collecting.Load()}, Backlog: r.backlog.Load(),
	}
	s.Correcting = r.api.correcting.Load()
	r.failures.addTo(&s)
	if last := r.api.history.Last(); last != nil {
		s.Totals = &last.Totals
	}
	if member := r.workers.Load(); member != nil {
		s.Owned, s.Standby = member.Partitions()
		s.Restores = r.coordinator.Restores(r.topics.State())
	}
	if s.Backlog != nil {
		s.DesiredWorkers = s.Backlog.DesiredWorkers(r.options.BacklogPerWorker)
		for _, partition := range s.Owned {
			s.Lag += s.Backlog.Lag[partition]
		}
	}
	return s
}
