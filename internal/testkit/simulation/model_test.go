package simulation

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/weir/internal/storage/txlog"
	"example.com/weir/internal/testkit/logtest"
	"example.com/weir/internal/testkit/tabletest"
)

type slot struct {
	topic     string
	partition int
}

type partition struct {
	table    tabletest.Map
	messages [][]byte
	position int
	token    int64
}

// model is the log at its plainest. As on Kafka, an owner has its own copy of its table.
type model struct {
	sync.Mutex
	topics    map[string][]partition
	noFencing bool
	// With defers, as when embedded, a power cut goes back to durable. That is nil while all commits are.
	defers, noSync bool
	durable        map[string][]partition
}

// noteCommit comes before any change.
func (m *model) noteCommit(deferred bool) {
	if !deferred || !m.defers {
		m.durable = nil
		return
	}
	if m.durable != nil {
		return
	}
	m.durable = map[string][]partition{}
	for name, partitions := range m.topics {
		for _, p := range partitions {
			p.table, p.messages = maps.Clone(p.table), slices.Clip(p.messages)
			m.durable[name] = append(m.durable[name], p)
		}
	}
}

// losePower reports whether that undoes any commit.
func (m *model) losePower() (undone bool) {
	undone = m.durable != nil
	if undone {
		m.topics, m.durable = m.durable, nil
	}
	return undone
}

func newModel() *model { return &model{topics: map[string][]partition{}} }

func TestModelConforms(t *testing.T) {
	logtest.Run(t, func(*testing.T) (txlog.Log, txlog.Log) {
		log := handle{newModel(), func(_ string, do func() error) error { return do() }}
		return log, log
	}, "a watcher is woken") // only queues watch
}

// handle is one actor's way to the model. Every call goes through step.
type handle struct {
	*model
	step func(name string, do func() error) error
}

func (h handle) call(name string, do func() error) error {
	return h.step(name, func() error {
		h.Lock()
		defer h.Unlock()
		return do()
	})
}

func (h handle) at(name string, s slot, do func(*partition) error) error {
	return h.call(name, func() error {
		if s.partition >= len(h.topics[s.topic]) {
			return txlog.ErrNoTopic
		}
		return do(&h.topics[s.topic][s.partition])
	})
}

func (handle) Close() error { return nil }

func (h handle) Create(_ context.Context, partitions int, topics ...txlog.Topic) (err error) {
	for i := 0; i < len(topics) && err == nil; i++ {
		err = h.call("create", func() error {
			h.noteCommit(false)
			for name := topics[i].Name; len(h.topics[name]) < topics[i].Partitions(partitions); {
				h.topics[name] = append(h.topics[name], partition{table: tabletest.Map{}})
			}
			return nil
		})
	}
	return err
}

func (h handle) Topics(_ context.Context, prefix string) (map[string]int, error) {
	topics := map[string]int{}
	return topics, h.call("topics", func() error {
		for name, partitions := range h.topics {
			if strings.HasPrefix(name, prefix) {
				topics[name] = len(partitions)
			}
		}
		return nil
	})
}

func (h handle) Delete(_ context.Context, names ...string) error {
	return h.call("delete", func() error {
		h.noteCommit(false)
		for _, name := range names {
			delete(h.topics, name)
		}
		return nil
	})
}

type reader struct {
	tabletest.Map
	handle handle
	slot   slot
	token  int64
	next   map[string]int
}

func (h handle) View(ctx context.Context, table string, p int) (txlog.View, error) {
	r := &reader{handle: h, slot: slot{table, p}}
	if err := r.Refresh(ctx); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *reader) Refresh(context.Context) error {
	return r.handle.at("view", r.slot, func(p *partition) error {
		r.Map = maps.Clone(p.table)
		return nil
	})
}

func (h handle) Own(_ context.Context, table string, p int) (txlog.Owner, error) {
	r := &reader{handle: h, slot: slot{table, p}, next: map[string]int{}}
	return r, h.at("own", r.slot, func(own *partition) error {
		h.noteCommit(false)
		own.token++
		r.token, r.Map = own.token, maps.Clone(own.table)
		for name, partitions := range h.topics {
			if p < len(partitions) {
				r.next[name] = -partitions[p].position // negative until read from
			}
		}
		return nil
	})
}

func (r *reader) Token() int64 { return r.token }
func (r *reader) Close()       {}

// Ready is no step, since it cannot fail or wait.
func (r *reader) Ready(stream string) bool {
	r.handle.Lock()
	defer r.handle.Unlock()
	partitions := r.handle.topics[stream]
	return r.slot.partition < len(partitions) && max(r.next[stream], -r.next[stream]) < len(partitions[r.slot.partition].messages)
}

func (r *reader) Next(ctx context.Context, stream string, _ time.Duration) (message []byte, err error) {
	err = r.handle.at("next", slot{stream, r.slot.partition}, func(p *partition) error {
		next := max(r.next[stream], -r.next[stream])
		if next >= len(p.messages) {
			return ctx.Err()
		}
		message, r.next[stream] = p.messages[next], next+1
		return nil
	})
	return message, err
}

func (r *reader) fenced(p *partition) error {
	if p.token != r.token && !r.handle.noFencing {
		return txlog.ErrReplaced
	}
	return nil
}

func (r *reader) Check(context.Context) error { return r.handle.at("check", r.slot, r.fenced) }

func (r *reader) Sync(context.Context, time.Time, ...string) error {
	return r.handle.at("sync log", r.slot, func(own *partition) error {
		err := r.fenced(own)
		if err == nil && !r.handle.noSync {
			r.handle.noteCommit(false)
		}
		return err
	})
}

func (*reader) Watch(context.Context, string, func()) error { return errors.ErrUnsupported }

func (h handle) Send(_ context.Context, txn *txlog.Txn) error {
	return h.call("send", func() error {
		h.noteCommit(false)
		return h.apply(txn)
	})
}

func (m *model) apply(txn *txlog.Txn, own ...tabletest.Map) error {
	if slices.ContainsFunc(txn.Messages, func(message txlog.Message) bool { return m.topics[message.Stream] == nil }) ||
		slices.ContainsFunc(txn.Writes, func(w txlog.Write) bool { return w.Table != "" && m.topics[w.Table] == nil }) {
		return txlog.ErrNoTopic
	}
	for _, message := range txn.Messages {
		p := &m.topics[message.Stream][message.Partition]
		p.messages = append(p.messages, slices.Clone(message.Data))
	}
	for _, w := range txn.Writes {
		tables := own
		if w.Table != "" {
			tables = []tabletest.Map{m.topics[w.Table][w.Partition].table}
		}
		for _, table := range tables {
			table.Put(w.Key, w.Value)
			if w.Value == nil {
				table.Delete(w.Key)
			}
		}
	}
	return nil
}

func (r *reader) Commit(_ context.Context, txn *txlog.Txn) error {
	return r.handle.at("commit", r.slot, func(own *partition) error {
		if err := r.fenced(own); err != nil {
			return err
		}
		r.handle.noteCommit(txn.Deferred)
		if err := r.handle.apply(txn, own.table, r.Map); err != nil {
			return err
		}
		topics := r.handle.topics
		for stream, next := range r.next {
			if next > 0 && topics[stream] != nil {
				topics[stream][r.slot.partition].position = next
			}
		}
		return nil
	})
}
