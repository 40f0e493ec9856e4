package service

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/base/retry"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/profiles"
)

// offload puts a job's arguments in the repository, if they are over the threshold.
func (l *link) offload(ctx context.Context, j *machine.Job) error {
	if int64(len(j.Args)) <= l.config.Large.Threshold {
		return nil
	}
	owner, err := l.owner(ctx)
	if err != nil {
		return err
	}
	if j.Large, err = l.repository.Put(ctx, owner, j.Args); err != nil {
		return errs.Newf(errs.ErrUnavailable, "%w", err)
	}
	j.Args = nil
	return nil
}

// discard removes names from the repository. What it misses is swept later.
func (l *link) discard(names []string) {
	if len(names) == 0 {
		return
	}
	l.running.Go(func() {
		ctx, stop := context.WithTimeout(context.WithoutCancel(l.life), askPatience)
		defer stop()
		for _, name := range names {
			if err := l.repository.Remove(ctx, name); err != nil {
				l.Logger.Warn("a large message is left for a later sweep", zap.Error(err))
				return
			}
		}
	})
}

// sweep removes orphans, for as long as this node has the standard queue's first partition.
func (l *link) sweep(ctx context.Context) {
	age := l.config.Large.OrphanAge
	for wait := time.Second; retry.Sleep(ctx, wait) == nil; {
		if q := l.known(profiles.StandardQueue); q == nil || q.parts[0].Load() == nil || !l.marks().has(owner) {
			continue
		}
		wait = min(age, time.Hour)
		if l.sweepOnce(ctx, age) != nil {
			wait = min(wait, time.Minute)
		}
	}
}

func (l *link) sweepOnce(ctx context.Context, age time.Duration) (err error) {
	defer func() {
		if err != nil && ctx.Err() == nil {
			l.Logger.Warn("cannot sweep large messages", zap.Error(err))
		}
	}()
	old, err := l.repository.Older(ctx, l.marks()[owner].Text, age)
	if err != nil {
		return err
	}
	for names := range slices.Chunk(old, 1000) {
		// Twice, as a job that is moved can be missed at both ends.
		for range 2 {
			if names, err = l.unneeded(ctx, names); err != nil {
				return err
			}
		}
		for _, name := range names {
			if err := l.repository.Remove(ctx, name); err != nil {
				return err
			}
		}
	}
	return nil
}

// unneeded asks every queue that has topics, and fails unless all answer.
func (l *link) unneeded(ctx context.Context, names []string) ([]string, error) {
	deployed, err := l.deployed(ctx)
	if err != nil {
		return nil, err
	}
	for name := range deployed {
		if len(names) == 0 {
			break
		}
		q, err := l.queue(ctx, name)
		if err != nil {
			return nil, err
		}
		answers, err := q.askAll(ctx, machine.Command{Needed: names})
		if err != nil {
			return nil, err
		}
		for _, a := range answers {
			names = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(a.Needed, name) })
		}
	}
	return names, nil
}
