package rebalance

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
)

// Partitions that are warm within this time of the first move in the same round.
const gatherTime = time.Second

// Config describes a member of a group.
type Config struct {
	Coordinator txlog.Coordinator
	Group       string
	Instance    string   // the same after a restart, and no other process's
	Address     string   // shown to Peers
	Digest      string   // of what it runs, likewise
	Table       string   // that holds the partitions' state
	Streams     []string // that they read
	Partitions  int
	Standbys    int // further members to keep each partition warm
	// SessionTimeout is how long a member can be silent before it loses its partitions.
	SessionTimeout time.Duration
	Logger         *zap.Logger
	// Partition returns the work of a partition that the member begins to own or follow.
	Partition func(number int) Work
}

// Work is one partition's work. An error stops the member.
type Work interface {
	// Warm prepares to Run, from the state of a partition that another member owns.
	Warm(ctx context.Context, copied table.Reader) error
	// Run runs the partition until ctx ends. After txlog.ErrLost it is called again.
	Run(ctx context.Context) error
	// Close is called once the member neither owns nor follows the partition with this Work.
	Close()
}

// WorkFunc is Work that needs no preparing.
type WorkFunc func(ctx context.Context) error

// Warm implements Work.
func (WorkFunc) Warm(context.Context, table.Reader) error { return nil }

// Run implements Work.
func (f WorkFunc) Run(ctx context.Context) error { return f(ctx) }

// Close implements Work.
func (WorkFunc) Close() {}

// Member runs its share of a group's partitions.
type Member struct {
	config Config

	changing sync.Mutex // held while tasks start and stop
	ctx      context.Context
	fail     context.CancelCauseFunc
	group    txlog.Membership

	mu      sync.Mutex
	share   share
	tasks   map[int32]*task
	claimed map[int32]warmth // in the last claim
	changed chan struct{}
}

// task is the goroutine that owns or follows a partition.
type task struct {
	owns bool
	warm bool
	work Work
	stop context.CancelFunc
	done chan struct{}
}

// NewMember returns a member that has yet to Run.
func NewMember(config Config) *Member {
	return &Member{config: config, tasks: map[int32]*task{}, changed: make(chan struct{}, 1)}
}

// Run takes part in the group until ctx ends. It then commits and hands over.
func (m *Member) Run(ctx context.Context) error {
	m.ctx, m.fail = context.WithCancelCause(ctx)
	defer m.fail(nil)
	if err := m.join(); err != nil {
		return err
	}
	var watching sync.WaitGroup
	watching.Go(func() { m.fail(m.group.Watch(m.ctx)) })
	m.follow(m.group.Rebalance)
	m.reconcile()
	watching.Wait()
	m.group.Leave()
	if ctx.Err() != nil {
		return nil
	}
	return context.Cause(m.ctx)
}

// join holds m.changing, so that no task starts before m.group is set.
func (m *Member) join() (err error) {
	m.changing.Lock()
	defer m.changing.Unlock()
	m.group, err = m.config.Coordinator.Join(txlog.GroupConfig{
		Group:          m.config.Group,
		Instance:       m.config.Instance,
		Streams:        m.config.Streams,
		SessionTimeout: m.config.SessionTimeout,
	}, balancer{m})
	return err
}

// follow acts on new shares, and asks for a round when it could take over.
func (m *Member) follow(askForRound func()) {
	var firstWarm time.Time
	retry := time.NewTicker(gatherTime / 4)
	defer retry.Stop()
	// A static member is given its old share with no round, even if it died in the middle of a hand-over.
	for joined := false; ; {
		select {
		case <-m.ctx.Done():
			return
		case <-m.changed:
			m.reconcile()
			if !joined {
				joined = true
				askForRound()
			}
		case <-retry.C:
		}
		switch ready, waiting := m.takeOvers(); {
		case ready == 0:
			firstWarm = time.Time{}
		case waiting == 0 || (!firstWarm.IsZero() && time.Since(firstWarm) > gatherTime):
			firstWarm = time.Time{}
			askForRound()
		case firstWarm.IsZero():
			firstWarm = time.Now()
		}
	}
}

// takeOvers counts the partitions due to this member that the leader has yet to
// hear are warm, and those that are not warm.
func (m *Member) takeOvers() (ready, waiting int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, p := range m.share.Next {
		if t := m.tasks[p]; t == nil || !t.warm {
			waiting++
		} else if m.claimed[p] != warm {
			ready++
		}
	}
	return ready, waiting
}

func (m *Member) claim() claim {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.claimed = map[int32]warmth{}
	for p := range int32(m.config.Partitions) {
		switch t := m.tasks[p]; {
		case t != nil && t.warm:
			m.claimed[p] = warm
		case t != nil:
			m.claimed[p] = warming
		case m.config.Coordinator.Cached(m.config.Table, int(p)):
			m.claimed[p] = cached
		}
	}
	return claim{
		Warmth: m.claimed, Next: m.share.Next, Standbys: m.config.Standbys,
		Address: m.config.Address, Digest: m.config.Digest,
	}
}

func (m *Member) receive(s share) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.share = s
	m.signal()
}

func (m *Member) signal() {
	select {
	case m.changed <- struct{}{}:
	default:
	}
}

// reconcile stops and starts tasks to match the share.
func (m *Member) reconcile() {
	m.changing.Lock()
	defer m.changing.Unlock()
	m.mu.Lock()
	want := map[int32]bool{} // whether to own
	if m.ctx.Err() == nil {
		for _, p := range slices.Concat(m.share.Follow, m.share.Own) {
			want[p] = slices.Contains(m.share.Own, p)
		}
	}
	stopping := map[int32]*task{}
	for p, t := range m.tasks {
		if owns, ok := want[p]; !ok || owns != t.owns {
			t.stop()
			stopping[p] = t
		}
	}
	m.mu.Unlock()

	var released, taken []int32
	for p, t := range stopping {
		<-t.done
		if !want[p] { // or else it goes on to own what it has followed
			t.work.Close()
		}
		if t.owns {
			released = append(released, p)
		}
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	for p := range stopping {
		delete(m.tasks, p)
	}
	for p, owns := range want {
		if m.tasks[p] == nil {
			m.tasks[p] = m.start(p, owns, stopping[p])
			if owns {
				taken = append(taken, p)
			}
		}
	}
	for verb, partitions := range map[string][]int32{"released": released, "took": taken} {
		slices.Sort(partitions)
		if len(partitions) > 0 {
			m.group.Logger().
				Info(verb+" partitions", zap.String("group", m.config.Group), zap.Int32s("partitions", partitions))
		}
	}
}

func (m *Member) start(p int32, owns bool, earlier *task) *task {
	ctx, stop := context.WithCancel(m.ctx)
	t := &task{owns: owns, stop: stop, done: make(chan struct{})}
	if earlier != nil && owns {
		t.work = earlier.work
	} else {
		t.work = m.config.Partition(int(p))
	}
	go func() {
		defer close(t.done)
		var err error
		if owns {
			err = txlog.Persist(ctx, m.config.Logger, func() error { return t.work.Run(ctx) })
		} else {
			err = m.config.Coordinator.Follow(ctx, m.config.Table, int(p), func(copied table.Reader) error {
				err := t.work.Warm(ctx, copied)
				m.mu.Lock()
				defer m.mu.Unlock()
				t.warm = true
				m.signal()
				return err
			})
		}
		if ctx.Err() == nil {
			m.fail(err)
		} else if err != nil && !errors.Is(err, context.Canceled) {
			m.group.Logger().Warn("stopped without a last commit; the next owner redoes that work",
				zap.Int32("partition", p), zap.Error(err))
		}
	}()
	return t
}

// Partitions returns what the member owns and what it keeps warm.
func (m *Member) Partitions() (owned, followed []int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for p, t := range m.tasks {
		if t.owns {
			owned = append(owned, int(p))
		} else {
			followed = append(followed, int(p))
		}
	}
	slices.Sort(owned)
	slices.Sort(followed)
	return owned, followed
}
