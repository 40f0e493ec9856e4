package main

import (
	"context"
	"fmt"

	"github.com/hibiken/asynq"
	"golang.org/x/sync/errgroup"
)

// Asynq adds one job at a time, so many callers do.
const asynqCallers = 50

type asynqPeer struct{ redis asynq.RedisClientOpt }

func newAsynq() *asynqPeer {
	return &asynqPeer{asynq.RedisClientOpt{Addr: *address, PoolSize: asynqCallers}}
}

func (a *asynqPeer) add(ctx context.Context) error {
	client := asynq.NewClient(a.redis)
	var callers errgroup.Group
	for caller := range asynqCallers {
		callers.Go(func() (err error) {
			for n := caller; n < *jobs && err == nil; n += asynqCallers {
				_, err = client.EnqueueContext(ctx, asynq.NewTask("nothing", fmt.Appendf(nil, `{"N":%d}`, n)))
			}
			return err
		})
	}
	return callers.Wait()
}

// start starts several servers, as each fetches only one job at a time.
func (a *asynqPeer) start(context.Context) (err error) {
	const servers = 8
	for i := 0; i < servers && err == nil; i++ {
		err = asynq.NewServer(a.redis, asynq.Config{Concurrency: *threads / servers, LogLevel: asynq.ErrorLevel}).
			Start(asynq.HandlerFunc(func(context.Context, *asynq.Task) error {
				ran.Add(1)
				return nil
			}))
	}
	return err
}

func (a *asynqPeer) unfinished(context.Context) (bool, error) {
	info, err := asynq.NewInspector(a.redis).GetQueueInfo("default")
	return err == nil && info.Size > 0, err
}
