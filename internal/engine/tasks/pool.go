package tasks

import (
	"context"
	"slices"
	"strconv"
	"time"

	"go.uber.org/zap"

	"example.com/weir/internal/storage/txlog"
)

// A reader that is silent for this many beats loses its task.
const silentBeats = 4

// Pool is the readers, as one collector knows them. It is for one goroutine.
type Pool struct {
	Link
	id      string
	channel Channel

	members  []*member
	calledAt time.Time
	// Until musterEnds, those who have not answered may yet do so, if fewer than expected have.
	musterEnds time.Time
	expected   int
	warned     map[string]string // of each reader, what was last logged
	lastTask   int64
	written    []int64
}

type member struct {
	Reader
	heardAt time.Time
	task    *Task
	unfit   bool // until the readers are dismissed
}

// Open returns the pool of a collector. No other collector may have its token.
func Open(ctx context.Context, link Link, token int64) (*Pool, error) {
	channel, err := link.Listen(ctx)
	if err != nil {
		return nil, err
	}
	return &Pool{
		Link:    link,
		id:      link.Name + "/" + strconv.FormatInt(token, 10),
		channel: channel,
		warned:  map[string]string{},
		written: make([]int64, link.Partitions),
	}, nil
}

// Close dismisses the readers.
func (p *Pool) Close() {
	p.Dismiss()
	p.channel.Close()
}

// Dismiss gives up all tasks. The readers are called afresh for the next.
func (p *Pool) Dismiss() {
	if !p.calledAt.IsZero() {
		p.post(notice{Kind: kindDismiss})
	}
	p.members, p.calledAt = nil, time.Time{}
}

// Muster returns how many readers can take tasks. If they were not called lately,
// it waits a moment for as many as are expected.
func (p *Pool) Muster(ctx context.Context, expected int) (fit int, _ error) {
	p.expected = expected
	for wait := time.Duration(0); wait == 0 || p.isMustering(); wait = p.Beat / 10 {
		if err := p.listen(ctx, wait); err != nil {
			return 0, err
		}
	}
	for _, m := range p.members {
		if !m.unfit {
			fit++
		}
	}
	return fit, nil
}

func (p *Pool) isMustering() bool { return len(p.members) < p.expected && p.Now().Before(p.musterEnds) }

// listen takes in all notices that have come, waiting a while for the first. Only then does it judge who is silent.
func (p *Pool) listen(ctx context.Context, wait time.Duration) error {
	if since := p.Now().Sub(p.calledAt); since >= p.Beat {
		if since >= silentBeats*p.Beat/2 {
			p.musterEnds = p.Now().Add(p.Beat)
		}
		p.calledAt = p.Now()
		p.post(notice{Kind: kindCall})
	}
	for ; ; wait = 0 {
		n, err := next(ctx, p.channel, wait)
		if err != nil {
			return err
		}
		if n == nil {
			break
		}
		if n.Reader != nil && n.Kind != kindTask {
			p.hear(n)
		}
	}
	p.members = slices.DeleteFunc(p.members, func(m *member) bool {
		silent := p.Now().Sub(m.heardAt) > silentBeats*p.Beat
		if silent && m.task != nil {
			p.Logger.Info("a node has fallen silent, so another reads its part of the input",
				zap.String("node", m.Name))
			m.task.lose()
		}
		return silent
	})
	return nil
}

func (p *Pool) hear(n *notice) {
	m := p.member(n.Reader.Name)
	if m == nil && n.Kind == kindHere && (n.Reader.Name != p.Name || n.Reader.Worker) {
		m = &member{}
		p.members = append(p.members, m)
	}
	aboutItsTask := m != nil && m.task != nil && n.Collector == p.id && n.Task == m.task.number
	switch {
	case m == nil:
	case n.Kind == kindGone:
		if m.task != nil {
			m.task.state = pending
		}
		p.members = slices.DeleteFunc(p.members, func(other *member) bool { return other == m })
	case n.Kind == kindHere && m.task == nil: // with one, this is an earlier answer, or the task was lost
		m.Reader, m.heardAt = *n.Reader, p.Now()
		if m.Workflow != p.Workflow {
			p.setAside(m, "its workflow file differs from the collector's in how records are read, "+
				"or its version of Weir does")
		}
	case n.Kind == kindBusy && aboutItsTask:
		m.heardAt = p.Now()
	case n.Kind == kindDone && aboutItsTask:
		p.finish(m, n)
	}
}

func (p *Pool) finish(m *member, n *notice) {
	t, wentBlind := m.task, n.Reader.Blind && !m.Blind
	m.Reader, m.heardAt, m.task = *n.Reader, p.Now(), nil
	if n.Body != nil {
		p.Note(*n.Body)
		t.state, t.result, t.Took = done, n.Body, p.Now().Sub(t.givenAt)
		return
	}
	t.state = pending
	switch {
	case wentBlind:
		p.logOnce(m, p.Logger.Info, "a node cannot read the input by itself, so it is sent the text", n.Failure)
	case !n.OfInput:
		p.setAside(m, n.Failure)
	case t.NeedsSource || slices.Contains(t.failedBy, m.Name):
		t.state = own
	default:
		t.failedBy = append(t.failedBy, m.Name)
	}
}

func (p *Pool) setAside(m *member, why string) {
	m.unfit = true
	p.logOnce(m, p.Logger.Warn, "a node takes no part in reading this batch", why)
}

func (p *Pool) logOnce(m *member, log func(string, ...zap.Field), what, why string) {
	if p.warned[m.Name] != why {
		p.warned[m.Name] = why
		log(what, zap.String("node", m.Name), zap.String("because", why))
	}
}

func (p *Pool) member(name string) *member {
	if i := slices.IndexFunc(p.members, func(m *member) bool { return m.Name == name }); i >= 0 {
		return p.members[i]
	}
	return nil
}

func (p *Pool) post(n notice) {
	n.Collector = p.id
	p.channel.Post(format.Marshal(n))
}

// Put stores data that a task refers to.
func (p *Pool) Put(ctx context.Context, data ...[]byte) ([]txlog.Ticket, error) {
	var messages []txlog.Message
	for _, one := range data {
		p.lastTask++
		partition := int(p.lastTask % int64(p.Partitions))
		messages = append(messages, txlog.Message{Stream: p.Topic, Partition: partition, Data: one})
	}
	tickets, err := p.Shuffle.Put(ctx, messages)
	p.Note(tickets...)
	return tickets, err
}

// Note adds to what Written covers.
func (p *Pool) Note(tickets ...txlog.Ticket) {
	for _, t := range tickets {
		p.written[t.Partition] = max(p.written[t.Partition], slices.Max(t.Offsets)+1)
	}
}

// Written returns an offset for each partition. All that the pool knows of is before it, and
// whatever a later task writes is not.
func (p *Pool) Written() []int64 { return slices.Clone(p.written) }
