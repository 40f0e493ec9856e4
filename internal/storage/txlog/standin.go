package txlog

import (
	"context"
	"math"
	"sync"
	"time"
)

// A stand-in stays this long after it was last needed, and that a group has members is believed this long.
const standInTime = 3 * time.Second

// dispatcher commits requests to the stream, and stands in for a group that has no member.
type dispatcher struct {
	log    Log
	groups Groups
	canOwn bool
	config DispatchConfig
	life   context.Context
	end    context.CancelFunc

	mu            sync.Mutex
	standIns      map[int]standIn
	joined        bool
	membersSeenAt time.Time
}

// standIn is a partition that runs here with no group having assigned it.
type standIn struct {
	task *Task
	idle *time.Timer // stops the task
}

// NewStreamDispatcher returns the Dispatcher of a log that processes share. It is for back ends.
func NewStreamDispatcher(ctx context.Context, log Log, groups Groups, canOwn bool, config DispatchConfig) Dispatcher {
	d := &dispatcher{log: log, groups: groups, canOwn: canOwn, config: config, standIns: map[int]standIn{}}
	d.life, d.end = context.WithCancel(ctx)
	return d
}

func (d *dispatcher) Submit(ctx context.Context, partition int, request Request) (committed bool, err error) {
	var txn Txn
	txn.Send(d.config.Stream, partition, request.Marshal())
	err = d.log.Send(ctx, &txn)
	return err == nil, err
}

// StandIn does nothing in a process with no cache, which can own no partition.
func (d *dispatcher) StandIn(ctx context.Context, partition int) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.canOwn || d.joined || time.Since(d.membersSeenAt) < standInTime {
		return nil
	}
	members, err := d.groups.Members(ctx, d.config.Group)
	if len(members) > 0 {
		d.membersSeenAt = time.Now()
	} else if err == nil {
		s := d.hold(partition)
		go func() {
			s.task.AwaitOpen() // a restore may take longer than standInTime
			s.idle.Reset(standInTime)
		}()
	}
	return err
}

// hold returns a partition's stand-in with its timer stopped, and starts one if need be. It needs d.mu.
func (d *dispatcher) hold(partition int) standIn {
	if s, found := d.standIns[partition]; found {
		if s.idle.Stop() && !s.task.Ended() {
			return s
		}
		s.task.Stop()
		s.task.Wait()
	}
	task := d.config.Start(d.life, partition, d.config.StandInFailed)
	d.standIns[partition] = standIn{task, time.AfterFunc(math.MaxInt64, task.Stop)}
	return d.standIns[partition]
}

func (d *dispatcher) Joining() (resident []int, left func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.stopStandIns()
	d.joined = true
	return nil, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.joined = false
	}
}

func (d *dispatcher) RunAssigned(ctx context.Context, partition int) error {
	return d.config.Run(ctx, partition, func() {})
}

func (d *dispatcher) Close() {
	d.end()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.stopStandIns()
}

// stopStandIns needs d.mu.
func (d *dispatcher) stopStandIns() {
	for _, s := range d.standIns {
		s.task.Stop()
	}
	for _, s := range d.standIns {
		s.task.Wait()
	}
	clear(d.standIns)
}
