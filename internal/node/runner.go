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
	served     *apiWorkflow
	checked    gate                 // opens once the collector has checked the state against the destination
	errands    chan operatorRequest // for its watching collector
}

func (p *runner) member(config rebalance.Config) *rebalance.Member {
	config.Coordinator = p.host.Coordinator
	config.Instance = p.host.NodeName
	config.Logger = p.Logger
	config.SessionTimeout = p.Node.SessionTimeout
	if gossip := p.node.gossip.Load(); gossip != nil {
		config.Address = gossip.Address()
	}
	return rebalance.NewMember(config)
}

// joinWorkers processes this node's share of the partitions until ctx ends.
func (p *runner) joinWorkers(ctx context.Context) error {
	config := rebalance.Config{
		Group: p.topics.Workers(), Table: p.topics.State(), Partitions: p.partitions(), Standbys: p.Node.Standbys,
		Partition: func(number int) rebalance.Work { return p.partition(number) },
	}
	for stage := range p.plan.Stages {
		config.Streams = append(config.Streams, p.topics.Stage(stage))
	}
	member := p.member(config)
	p.workers.Store(member)
	return member.Run(ctx)
}

// joinCollectors calls work whenever this node is the active collector. The
// ledger is a group's only partition, so the others keep it warm.
func (p *runner) joinCollectors(ctx context.Context, work func(context.Context) error) error {
	return p.member(rebalance.Config{
		Group: p.topics.Collectors(), Table: p.topics.Catalog(), Streams: []string{p.topics.Reports()}, Partitions: 1,
		Partition: func(int) rebalance.Work { return rebalance.WorkFunc(work) },
	}).Run(ctx)
}

// collectConfig shows the wait for output by the backlog. The collector counts
// finished partitions, which all come at the very end.
func (p *runner) collectConfig() collector.Config {
	config := p.deployment.collectConfig()
	if p.Progress == nil {
		return config
	}
	var most int64
	config.Progress = func(phase string, done, total int64) {
		if b := p.backlog.Load(); phase == "processing" && b != nil {
			left := b.Steps(len(p.plan.Stages))
			most = max(most, left)
			done, total = most-left, most+1 // the last step is publishing
		}
		p.Progress(phase, done, total)
	}
	return config
}

var errSuperseded = errors.New("a rescale has replaced the topics")

// observe keeps the backlog and the gossip current. It fails only with errSuperseded.
func (p *runner) observe(ctx context.Context) error {
	if !p.onKafka() && p.Server.Listen == "" && p.Progress == nil {
		<-ctx.Done()
		return nil
	}
	return alongside(ctx, func(ctx context.Context) error {
		var watching sync.WaitGroup
		defer watching.Wait()
		if p.Server.Listen != "" {
			watching.Go(func() { p.served.watch(ctx) })
		}
		for ctx.Err() == nil {
			p.Logger.Debug("the backlog is not known", zap.Error(p.followBacklog(ctx)))
			p.backlog.Store(nil)
			_ = retry.Sleep(ctx, meetInterval)
		}
		return nil
	}, func(ctx context.Context) error {
		for retry.Sleep(ctx, meetInterval) == nil {
			if p.superseded(ctx) {
				return errSuperseded
			}
			if gossip := p.node.gossip.Load(); gossip != nil {
				workers, collectors, _ := p.peers(ctx) // tried again soon
				gossip.Meet(reachable(append(workers, collectors...)), true)
			}
		}
		return nil
	})
}

func (p *runner) followBacklog(ctx context.Context) error {
	view, err := p.log.View(ctx, p.topics.Backlog(), 0)
	if err != nil {
		return err
	}
	defer view.Close()
	for {
		b, err := backlog.Read(view, p.partitions())
		if err != nil {
			return err
		}
		p.backlog.Store(&b)
		if err := errors.Join(retry.Sleep(ctx, backlogInterval), view.Refresh(ctx)); err != nil {
			return err
		}
	}
}

func (d *deployment) peers(ctx context.Context) (workers, collectors []rebalance.Peer, err error) {
	if workers, err = rebalance.Peers(ctx, d.kafka, d.topics.Workers()); err == nil {
		collectors, err = rebalance.Peers(ctx, d.kafka, d.topics.Collectors())
	}
	return workers, collectors, err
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

func (p *runner) sample() monitor.Sample {
	s := monitor.Sample{
		Work: gossip.Work{Name: p.plan.Name, Collecting: p.collecting.Load()}, Backlog: p.backlog.Load(),
	}
	p.failures.addTo(&s)
	if last := p.served.history.Last(); last != nil {
		s.Totals = &last.Totals
	}
	if member := p.workers.Load(); member != nil {
		s.Owned, s.Standby = member.Partitions()
		s.Restores = p.kafka.Restores(p.topics.State())
	}
	if s.Backlog != nil {
		s.DesiredWorkers = s.Backlog.DesiredWorkers(p.BacklogPerWorker)
		for _, partition := range s.Owned {
			s.Lag += s.Backlog.Lag[partition]
		}
	}
	return s
}
