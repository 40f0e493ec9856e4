package tasks

import (
	"context"
	"slices"
	"time"

	"example.com/weir/internal/storage/txlog"
)

// Tasks are given out no further than this ahead of the one that is awaited.
const mostAhead = 1024

// Task is a piece of work that any one reader can do, or the collector itself.
type Task struct {
	// Body returns the task as a reader is to have it, who counts as Blind if another has failed to read its input.
	// If that is nil, the task is left to the reader that it Prefers, or else to the collector.
	Body func(ctx context.Context, to Reader) (any, error)
	// NeedsSource keeps it from readers that are Blind.
	NeedsSource bool
	// Prefers names a reader that has less to do for it than others. While that one is
	// there, another takes it only when idle, and only if Movable is nil or says so.
	Prefers string
	Movable func() bool

	// Once a reader has done it:
	Reader string
	Took   time.Duration

	state    state
	losses   int
	failedBy []string // with an ErrInput
	tied     bool     // to the reader that it Prefers
	number   int64
	givenAt  time.Time
	result   *txlog.Ticket
}

type state int

const (
	pending state = iota
	running
	done
	own // the collector's
)

// lose follows a reader's silence. A task that silences one reader after another is left to the collector.
func (t *Task) lose() {
	const mostLosses = 3
	t.losses++
	t.state = pending
	if t.losses == mostLosses {
		t.state = own
	}
}

// Ready reports whether Await would have nothing to wait for.
func (t *Task) Ready() bool { return t.state == done || t.state == own }

// Await keeps the readers busy with some tasks until the first is done, and then reads its result. It
// reports false if the collector is to do that one itself. Call it for each task in turn.
func (p *Pool) Await(ctx context.Context, queue []*Task, result any) (byReader bool, _ error) {
	first := queue[0]
	queue = queue[:min(len(queue), mostAhead)]
	for wait := time.Duration(0); wait == 0 || !first.Ready(); wait = p.Beat / 4 {
		if err := p.listen(ctx, wait); err != nil {
			return false, err
		}
		hasWorker := slices.ContainsFunc(p.members, func(m *member) bool { return m.Worker && m.canDo(first) })
		if first.state == pending && !hasWorker && !p.hasPreferred(first) && !p.isMustering() {
			first.state = own
		}
		if err := p.giveOut(ctx, queue); err != nil {
			return false, err
		}
	}
	if first.state == own {
		return false, nil
	}
	return true, p.get(ctx, first.result, result)
}

func (m *member) canDo(t *Task) bool { return !m.unfit && (!t.NeedsSource || !m.Blind) }

// giveOut gives each idle reader a task. Those that have tasks of their own come first.
func (p *Pool) giveOut(ctx context.Context, queue []*Task) error {
	for _, suits := range []func(*member, *Task) bool{
		func(m *member, t *Task) bool { return t.Prefers == m.Name || !p.hasPreferred(t) },
		func(_ *member, t *Task) bool { return !t.tied && (t.Movable == nil || t.Movable()) },
	} {
		for _, m := range p.members {
			for i := 0; m.task == nil && !m.unfit && i < len(queue); i++ {
				if t := queue[i]; t.state == pending && m.canDo(t) && suits(m, t) {
					if err := p.give(ctx, m, t); err != nil {
						return err
					}
				}
			}
		}
	}
	return nil
}

func (p *Pool) hasPreferred(t *Task) bool {
	if t.Prefers == "" {
		return false
	}
	m := p.member(t.Prefers)
	return m != nil && m.canDo(t)
}

func (p *Pool) give(ctx context.Context, to *member, t *Task) error {
	// The reader that it prefers may have a copy of input that has changed since.
	mayHaveCopy := p.hasPreferred(t) && !slices.Contains(t.failedBy, t.Prefers)
	reader := to.Reader
	reader.Blind = reader.Blind || (len(t.failedBy) > 0 && (to.Name != t.Prefers || !mayHaveCopy))
	body, err := t.Body(ctx, reader)
	if err != nil {
		return err
	}
	if body == nil {
		if t.tied = mayHaveCopy && to.Name != t.Prefers; !t.tied {
			t.state = own
		}
		return nil
	}
	p.lastTask++
	ticket, err := p.put(ctx, p.lastTask, body)
	if err != nil {
		return err
	}
	p.Note(*ticket)
	t.state, t.number, t.givenAt, t.Reader = running, p.lastTask, p.Now(), to.Name
	to.task, to.heardAt = t, p.Now()
	p.post(notice{Kind: kindTask, Reader: &Reader{Name: to.Name}, Task: t.number, Body: ticket})
	return nil
}
