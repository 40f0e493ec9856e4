package service

import (
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/storage/txlog"
)

const (
	messageBytes     = 128 << 10
	jobOverheadBytes = 200 // about what a job takes besides its arguments
)

// packer puts jobs into few messages.
type packer struct{ open map[destination]*openMessage }

type destination struct {
	queue     *queue
	partition int
}

type openMessage struct {
	jobs      machine.Packed
	turns     []machine.Turn
	turnBytes int
}

// add puts a job in the open message for its partition, and moves that to txn once it is full.
func (p *packer) add(txn *txlog.Txn, q *queue, j machine.Job) {
	to := destination{q, q.address.Of(&j)}
	m := p.openTo(to)
	m.jobs.Add(&j)
	m.sendFrom(messageBytes, txn, to)
	group := q.lockGroup.Load()
	if turn, needed := q.reservation(&j); needed && group != nil {
		to = destination{group, group.address.Of(&j)}
		m = p.openTo(to)
		m.turns = append(m.turns, turn)
		m.turnBytes += jobOverheadBytes + len(j.Key)
		m.sendFrom(messageBytes, txn, to)
	}
}

func (p *packer) openTo(to destination) *openMessage {
	if p.open == nil {
		p.open = map[destination]*openMessage{}
	}
	m := p.open[to]
	if m == nil {
		m = &openMessage{}
		p.open[to] = m
	}
	return m
}

// sendFrom moves the message to txn if it has reached a size.
func (m *openMessage) sendFrom(size int, txn *txlog.Txn, to destination) {
	if m.jobs.Bytes()+m.turnBytes >= size {
		txn.Send(to.queue.address.Stream, to.partition, m.jobs.Take(&machine.Command{Turns: m.turns}))
		m.turns, m.turnBytes = m.turns[:0], 0
	}
}

// flush moves to txn the messages that are not yet full.
func (p *packer) flush(txn *txlog.Txn) {
	for to, m := range p.open {
		m.sendFrom(1, txn, to)
	}
	clear(p.open)
}
