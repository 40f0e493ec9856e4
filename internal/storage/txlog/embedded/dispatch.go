package embedded

import (
	"context"
	"sync"

	"example.com/weir/internal/storage/txlog"
)

// dispatcher runs each partition from when it is first needed until Close.
type dispatcher struct {
	config txlog.DispatchConfig
	life   context.Context
	end    context.CancelFunc

	mu    sync.Mutex
	tasks map[int]*txlog.Task
}

// NewDispatcher implements txlog.Coordinator.
func (*Log) NewDispatcher(ctx context.Context, config txlog.DispatchConfig) txlog.Dispatcher {
	d := &dispatcher{config: config, tasks: map[int]*txlog.Task{}}
	d.life, d.end = context.WithCancel(ctx)
	return d
}

func (d *dispatcher) Submit(_ context.Context, partition int, request txlog.Request) (committed bool, err error) {
	if d.config.Accept(partition, request) {
		return false, nil
	}
	d.start(partition).AwaitOpen()
	if d.config.Accept(partition, request) {
		return false, nil
	}
	return false, txlog.ErrStopped
}

// start returns a partition's task, which it starts unless that is running.
func (d *dispatcher) start(partition int) *txlog.Task {
	d.mu.Lock()
	defer d.mu.Unlock()
	if t := d.tasks[partition]; t == nil || t.Ended() {
		d.tasks[partition] = d.config.Start(d.life, partition, d.config.Failed)
	}
	return d.tasks[partition]
}

// StandIn has nothing to do, as Submit has started the partition.
func (*dispatcher) StandIn(context.Context, int) error { return nil }

func (d *dispatcher) Joining() (resident []int, left func()) {
	for partition := range d.config.Partitions {
		resident = append(resident, partition)
	}
	return resident, func() {}
}

// RunAssigned leaves the partition running when it returns, as nobody waits to take it over.
func (d *dispatcher) RunAssigned(ctx context.Context, partition int) error {
	d.start(partition)
	<-ctx.Done()
	return ctx.Err()
}

func (d *dispatcher) Close() {
	d.end()
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, t := range d.tasks {
		t.Wait()
	}
}
