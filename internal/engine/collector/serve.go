package collector

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/connect"
	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/tasks"
	"example.com/weir/internal/steps"
	"example.com/weir/internal/storage/txlog"
)

const (
	// A reader that gets no answer from the source in this time has the text sent to it instead.
	findTimeout = 3 * time.Second
	// It then tries again only after this long, as each try holds up a batch.
	blindTime = 10 * time.Minute
)

// readerTask has one of the two.
type readerTask struct {
	Scan  *scanTask  `json:"scan,omitempty"`
	Split *splitTask `json:"split,omitempty"`
}

// Serve reads for the workflow's active collector, wherever that runs, until ctx ends or the log fails.
// It owns nothing and commits nothing. The config needs its Readers.
func Serve(ctx context.Context, config Config, isWorker bool) error {
	link := config.link()
	s := &service{Config: config, isWorker: isWorker, shuffle: link.Shuffle}
	s.progress.Store(new(func() {}))
	s.reader = newReader(source.WithProgress(ctx, func() { (*s.progress.Load())() }), config)
	defer s.reader.close()
	return tasks.Serve(ctx, link, s)
}

// service is a reader's side of the collector's tasks.
type service struct {
	Config
	isWorker bool
	shuffle  txlog.Shuffle
	reader   reader
	progress atomic.Pointer[func()] // of the task in hand

	blind, hasFound bool // in this batch
	blindUntil      time.Time
	// tables is what the lookups of the last split had, and holds says which those were.
	tables steps.Env
	holds  string
}

func (s *service) Describe(r *tasks.Reader) {
	r.Worker = s.isWorker
	r.Blind = s.blind || s.Readers.Now().Before(s.blindUntil)
	r.Holds = s.holds
}

func (s *service) Drop() {
	s.reader.dropCopies()
	s.blind, s.hasFound = false, false
}

func (s *service) Run(ctx context.Context, task *readerTask, progress func()) (any, error) {
	s.progress.Store(&progress)
	if task.Scan != nil {
		s.Logger.Debug("prescanning files", zap.Int("files", len(task.Scan.Units)))
		return s.prescan(task.Scan)
	}
	s.Logger.Debug("reading a split",
		zap.Uint64("batch", task.Split.Decoding.Batch), zap.Int64("bytes", textBytes(task.Split.Parts)))
	return s.decode(ctx, task.Split)
}

// find looks for a unit at the source. A task can name nothing that collect.from does not cover.
func (s *service) find(ctx context.Context, unit source.Unit) error {
	shared := s.reader.shared(unit.Name)
	if shared == nil || !connect.Covers(&s.Plan.Collect, unit.Name) {
		return fmt.Errorf("%s: collect.from does not cover it: %w", unit.Name, fs.ErrNotExist)
	}
	return shared.Find(ctx, unit)
}

// probe is find for a task's first unit. It takes any version.
func (s *service) probe(unit source.Unit) error {
	ctx, cancel := context.WithTimeout(s.reader.lifetime, findTimeout)
	defer cancel()
	unit.Stat = source.Stat{}
	err := s.find(ctx, unit)
	s.hasFound = s.hasFound || err == nil
	return s.noteFailure(err)
}

// noteFailure takes an error of the source, or nil.
func (s *service) noteFailure(err error) error {
	if err == nil {
		return nil
	}
	s.blind = s.blind || !s.hasFound || !errors.Is(err, fs.ErrNotExist) // or else just that file has gone
	if errors.Is(err, source.ErrUnavailable) || errors.Is(err, context.DeadlineExceeded) {
		s.blindUntil = s.Readers.Now().Add(blindTime)
	}
	return errs.Mark(err, tasks.ErrInput)
}

func (s *service) prescan(task *scanTask) ([]*scan, error) {
	if err := s.probe(task.Units[0]); err != nil {
		return nil, err
	}
	ctx := s.reader.lifetime
	return s.reader.scanAll(ctx, task, func(unit source.Unit) bool { return s.find(ctx, unit) == nil }), nil
}

func (s *service) decode(ctx context.Context, task *splitTask) (*splitResult, error) {
	if err := s.fetchParts(ctx, task.Parts); err != nil {
		return nil, err
	}
	env, err := s.stepEnv(ctx, task)
	if err != nil {
		return nil, err
	}
	partitions := s.Plan.Partition.MaxScaleFactor
	result := &splitResult{Sent: make([]int64, partitions), Spared: make([]int64, partitions)}
	frames := frame.NewSender(s.Topics.Shuffle(), task.Decoding.Batch, result.Sent, nil)
	put := func() error {
		var txn txlog.Txn
		frames.Flush(&txn)
		tickets, err := s.shuffle.Put(ctx, frame.Bundle(task.Decoding.Batch, partitions, &txn))
		result.Bundles = append(result.Bundles, tickets...)
		return err
	}
	blocks, stop := s.reader.readAhead(task.Decoding, env, task.Parts, s.CommitBytes/4)
	defer stop()
	rejectBytes := 0
	for p := range blocks {
		<-p.ready
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case errors.Is(p.err, source.ErrChanged):
			return nil, errs.Mark(p.err, tasks.ErrInput)
		case p.err != nil:
			return nil, s.noteFailure(p.err)
		}
		block := p.deliver(s.Plan, frames, result.Spared)
		p.free()
		result.Blocks = append(result.Blocks, block)
		if rejectBytes += block.rejectBytes(); rejectBytes >= s.CommitBytes/2 { // the collector commits them at once
			break
		}
		if frames.PendingBytes() >= s.bundlesBytes() {
			if err := put(); err != nil {
				return nil, err
			}
		}
	}
	return result, put()
}

// bundlesBytes is how much is put in the shuffle topic at once. Each partition then fetches its bundle by itself.
func (s *service) bundlesBytes() int {
	const bundleBytes = 240 << 10
	return min(s.Plan.Partition.MaxScaleFactor*bundleBytes, s.CommitBytes)
}

// fetchParts fetches the text that was shipped, and checks that the reader may read the rest.
func (s *service) fetchParts(ctx context.Context, parts []part) error {
	probed := false
	for i := range parts {
		p := &parts[i]
		for _, ticket := range p.Shipped {
			text, err := s.shuffle.Get(ctx, s.Topics.Shuffle(), ticket)
			if err != nil {
				return err
			}
			p.texts = append(p.texts, text)
		}
		if len(p.blocks()) == 0 || p.texts != nil || (probed && connect.Covers(&s.Plan.Collect, p.File.Name)) {
			continue
		}
		if err := s.probe(unitOf(p.File)); err != nil {
			return err
		}
		probed = true
	}
	return nil
}

func (s *service) stepEnv(ctx context.Context, task *splitTask) (*steps.Env, error) {
	how := task.Decoding
	if s.holds != how.references() {
		s.tables, s.holds = steps.Env{}, ""
		env, err := how.stepEnv(s.Plan, func(index int) (*io.SectionReader, error) {
			ticket, sent := task.References[index]
			if !sent {
				return nil, errors.New("the collector has not sent a lookup's file")
			}
			text, err := s.shuffle.Get(ctx, s.Topics.Shuffle(), ticket)
			return io.NewSectionReader(bytes.NewReader(text), 0, int64(len(text))), err
		})
		if err != nil {
			return nil, err
		}
		s.tables, s.holds = *env, how.references()
	}
	env := s.tables
	env.Clock = how.Begin.Clock
	return &env, nil
}
