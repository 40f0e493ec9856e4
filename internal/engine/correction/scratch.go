package correction

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"example.com/weir/internal/engine/collector"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/engine/worker"
	"example.com/weir/internal/storage/pebbledb"
	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog/embedded"
	"example.com/weir/internal/storage/txlog/overlay"
)

// scratch is a log on which batches are run again, with its collector and its workers.
type scratch struct {
	*past
	log     *overlay.Log
	top     *embedded.Log
	folder  *os.File // locked while it is in use
	finder  *collector.Finder
	scripts sync.Map // a *worker.Script by batch

	// needs picks the keys of the state that the batches start with.
	needs func(key []byte) bool

	collector *collector.Collector // nil until use is called
	working   context.Context      // ends if a worker fails
	stop      func() error         // the workers; nil if there are none
}

// openScratch lays a new log over all the past's tables but the state.
func openScratch(p *past, r Request) (_ *scratch, err error) {
	s := &scratch{past: p, needs: table.Lasts}
	if s.folder, err = makeFolder(filepath.Join(p.Scratch, "reruns")); err != nil {
		return nil, err
	}
	s.finder = collector.NewFinder(p.ctx, p.Config.Config, p.history, r.open)
	defer func() {
		if err != nil {
			s.close()
		}
	}()
	if s.top, err = embedded.OpenAs(vfs.Default, s.folder.Name(), pebbledb.Cache, p.Memory); err != nil {
		s.top = nil
		return nil, err
	}
	s.log = overlay.New(s.top)
	for _, table := range []string{p.Topics.Catalog(), p.Topics.Rejects(), p.Topics.Duplicates()} {
		view, err := p.view(table, 0)
		if err != nil {
			return nil, err
		}
		s.log.Lay(table, 0, overlay.Base{Ranger: view})
	}
	return s, s.log.Create(p.ctx, p.partitions(), p.Topics.All(1)...)
}

// makeFolder returns a new folder in another, open and locked. It deletes those that a crash has left there.
func makeFolder(parent string) (*os.File, error) {
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return nil, err
	}
	entries, _ := os.ReadDir(parent) // they do no harm
	for _, entry := range entries {
		// One that is new may be just about to be locked.
		if info, err := entry.Info(); err != nil || time.Since(info.ModTime()) < 5*time.Second {
			continue
		}
		if left, err := lock(filepath.Join(parent, entry.Name())); err == nil {
			removeFolder(left)
		}
	}
	name, err := os.MkdirTemp(parent, "")
	if err != nil {
		return nil, err
	}
	return lock(name)
}

func lock(name string) (*os.File, error) {
	folder, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(folder.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return nil, errors.Join(err, folder.Close())
	}
	return folder, nil // on a volume that has no locks too
}

func removeFolder(folder *os.File) {
	_ = os.RemoveAll(folder.Name()) // the next one tries again
	_ = folder.Close()
}

func (s *scratch) close() {
	_ = s.release() // what it was for has succeeded or failed already
	s.finder.Close()
	if s.top != nil {
		_ = s.top.Abandon()
	}
	removeFolder(s.folder)
}

// release stops the workers and the collector. It returns why a worker has failed, if one has.
func (s *scratch) release() (err error) {
	if s.stop != nil {
		err = s.stop()
	}
	if s.collector != nil {
		s.collector.Close()
	}
	s.collector, s.stop = nil, nil
	return err
}

// use opens the collector for a plan, unless that is open.
func (s *scratch) use(ctx context.Context, p *plan.Plan, progress func(string, int64, int64)) (err error) {
	if s.collector != nil && s.collector.Plan == p {
		return nil
	}
	if err := s.release(); err != nil {
		return err
	}
	if err := s.log.Create(ctx, s.partitions(), s.Topics.All(len(p.Stages))...); err != nil {
		return err
	}
	const commitBytes = 1 << 20 // as on any embedded log
	s.collector, err = collector.OpenScratch(ctx, collector.Config{
		Plan: p, Topics: s.Topics, Log: s.log, Disk: s.Disk, Scratch: s.Scratch, Logger: zap.NewNop(), Now: s.Now,
		CommitBytes: min(s.CommitBytes, commitBytes), CommitInterval: time.Hour, Progress: progress,
	}, s.finder)
	return err
}

// run runs a batch with the collector that is open.
func (s *scratch) run(ctx context.Context, r *collector.Recipe) error {
	if s.stop == nil {
		s.startWorkers(ctx)
	}
	err := s.collector.Rerun(s.working, r)
	if err != nil && s.working.Err() != nil && ctx.Err() == nil {
		return s.release()
	}
	return err
}

func (s *scratch) startWorkers(ctx context.Context) {
	config := worker.Config{
		Plan: s.collector.Plan, Topics: s.Topics, Log: s.log, Logger: zap.NewNop(),
		Scratch: s.Worker.Scratch, Budget: s.Worker.Budget, CommitInterval: time.Hour, SmallCommits: true,
		Scripts: func(batch uint64) *worker.Script {
			script, _ := s.scripts.Load(batch)
			return script.(*worker.Script)
		},
	}
	ctx, cancel := context.WithCancel(ctx)
	group, working := errgroup.WithContext(ctx)
	for partition := range s.partitions() {
		group.Go(func() error { return worker.Run(working, config, partition) })
	}
	s.working, s.stop = working, func() error {
		cancel()
		if err := group.Wait(); !errors.Is(err, context.Canceled) {
			return err
		}
		return nil
	}
}
