package service

import (
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/storage/txlog"
)

const (
	messageBytes     = 256 << 10
	jobOverheadBytes = 200 // about what a job takes besides its arguments
)

// packer puts jobs into few messages.
type packer struct{ open map[destination]*openMessage }

type destination struct {
	queue     *queue
	partition int
}

type openMessage struct {
	machine.Command
	size int
}

// add puts a job in the open message for its partition, and moves that to txn once it is full.
func (p *packer) add(txn *txlog.Txn, q *queue, j machine.Job) {
	to := destination{q, q.address.Of(&j)}
	if p.open == nil {
		p.open = map[destination]*openMessage{}
	}
	if p.open[to] == nil {
		p.open[to] = &openMessage{}
	}
	m := p.open[to]
	m.Jobs = append(m.Jobs, j)
	m.size += jobOverheadBytes + len(j.Args)
	if m.size >= messageBytes {
		txn.Messages = append(txn.Messages, q.message(to.partition, &m.Command))
		m.Jobs, m.size = m.Jobs[:0], 0
	}
}

// flush moves to txn the messages that are not yet full.
func (p *packer) flush(txn *txlog.Txn) {
	for to, m := range p.open {
		if len(m.Jobs) > 0 {
			txn.Messages = append(txn.Messages, to.queue.message(to.partition, &m.Command))
		}
	}
	clear(p.open)
}
