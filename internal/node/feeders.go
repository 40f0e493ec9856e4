package node

import (
	"context"
	"errors"
	"sync"

	"example.com/weir/internal/jobs/service"
	"example.com/weir/internal/jobs/sink"
	"example.com/weir/internal/storage/backend"
	"example.com/weir/profiles"
)

// feeders are the queues that a runtime's workflows forward to. They only send, and own nothing.
type feeders struct {
	backend *backend.Backend

	mu       sync.Mutex
	services map[*profiles.Queues]*service.Service
	detach   []func() error
}

func (f *feeders) feed(ctx context.Context, to *profiles.Jobs) (sink.Feed, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.services[to.Queues] == nil {
		service, err := service.New(to.Queues, f.backend.Options)
		if err != nil {
			return nil, err
		}
		detach, err := service.Attach(ctx, f.backend)
		if err != nil {
			return nil, err
		}
		f.services[to.Queues] = service
		f.detach = append(f.detach, detach)
	}
	return f.services[to.Queues].Feed(ctx, to.Queue)
}

func (f *feeders) close() (err error) {
	for _, detach := range f.detach {
		err = errors.Join(err, detach())
	}
	return err
}
