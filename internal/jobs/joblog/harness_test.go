package joblog_test

import (
	"errors"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"example.com/weir/internal/jobs/joblog"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/internal/storage/txlog/embedded"
	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/logtest"
	"example.com/weir/internal/testkit/servertest"
	"example.com/weir/profiles"
)

func TestMain(m *testing.M) {
	defer servertest.StopServers()
	m.Run()
}

// harness plays the partitions of a queue q, whose jobs have ids from 0 and all succeed.
type harness struct {
	*testkit.Harness
	log      txlog.Log
	table    string
	config   joblog.Config
	warnings *observer.ObservedLogs
	jobs     int // so far
}

func newHarness(t *testing.T) *harness {
	h := testkit.Embedded(t)
	log, err := embedded.Open(vfs.NewMem(), "log", embedded.Memory{})
	h.Must(err)
	return onLog(h, log, "state")
}

func onLog(base *testkit.Harness, log txlog.Log, table string) *harness {
	h := &harness{Harness: base, log: log, table: table}
	h.Cleanup(func() { _ = log.Close() })
	h.Must(log.Create(h.Context(), 2, txlog.Topic{Name: table, Table: true}))
	core, warnings := observer.New(zap.WarnLevel)
	h.warnings = warnings
	site := testkit.Name()
	h.config = joblog.Config{
		Queue: "q", Partitions: 2, Log: log, RelayTables: table + ".log-", Site: func() string { return site },
		Now: time.Now, Logger: zap.New(core), Troubles: &joblog.Troubles{},
	}
	return h
}

// logTo sets the success log, for partitions that are opened later. Nothing takes it out.
func (h *harness) logTo(destination string) {
	h.Helper()
	h.config.Logs = nil
	if destination == "" {
		return
	}
	h.Write("queues.yaml", "queues:\n  q:\n    virtual: true\n    logs:\n      success: "+destination+"\n")
	all, err := profiles.LoadQueues(h.Path("queues.yaml"))
	h.Must(err)
	h.config.Logs = all.Queues["q"].Logs
}

// partition is one owner's time with a partition. Its couriers get no call made until it is told to serve them.
type partition struct {
	*joblog.Partition
	h     *harness
	owner txlog.Owner
}

func (h *harness) open(number int) *partition { return h.openOn(h.log, number) }

func (h *harness) openOn(log txlog.Log, number int) *partition {
	h.Helper()
	owner, err := log.Own(h.Context(), h.table, number)
	h.Must(err)
	config := h.config
	config.Number = number
	logs, err := joblog.Open(owner, config)
	h.Must(err)
	return &partition{logs, h, owner}
}

// succeed commits a round in which some more jobs succeed, and one starts.
func (p *partition) succeed(count int) *partition {
	now := time.Now().UTC().Truncate(time.Microsecond) // as a round has it
	events := []machine.Event{{At: now, Event: "started", Queue: "q", ID: "other"}}
	for range count {
		id := strconv.Itoa(p.h.jobs)
		events = append(events, machine.Event{At: now, Event: "done", Queue: "q", ID: id, Attempt: 1})
		p.h.jobs++
	}
	return p.commit(events...)
}

func (p *partition) commit(events ...machine.Event) *partition {
	var txn txlog.Txn
	p.h.Must(p.Add(&txn, events))
	p.h.Must(p.owner.Commit(p.h.Context(), &txn))
	return p
}

// serveUntil serves calls until something holds.
func (p *partition) serveUntil(holds func() bool) {
	p.h.Helper()
	for began := time.Now(); !holds(); {
		p.h.Assert(time.Since(began) < testkit.Patience, "gave up with the backlog %+v", p.Backlog())
		select {
		case call := <-p.Calls():
			p.h.Must(p.Serve(p.h.Context(), call))
		case <-time.After(time.Millisecond):
		}
	}
}

func (p *partition) crash() {
	<-p.Close()
	p.owner.Close()
}

// stop is a clean one. It returns what is left.
func (p *partition) stop() []machine.LogBacklog {
	p.h.Helper()
	defer p.crash()
	p.h.Must(p.Finish(p.h.Context()))
	return p.Backlog()
}

// deliver has a new owner deliver all of partition 0.
func (h *harness) deliver() {
	h.Helper()
	left := h.open(0).stop()
	h.Assert(left == nil, "left: %+v", left)
}

// crashAt has a new owner deliver partition 0 until a commit fails. It reports whether there were that many.
func (h *harness) crashAt(commit int64, happens bool) bool {
	h.Helper()
	faulty := &logtest.Faulty{Log: h.log, Commit: commit, Happens: happens}
	p := h.openOn(faulty, 0)
	defer p.crash()
	if err := p.Finish(h.Context()); !errors.Is(err, logtest.ErrInjected) {
		h.Must(err)
	}
	return faulty.Struck()
}

// hasAll returns an error unless the ids are those of all jobs so far, each once.
func (h *harness) hasAll(ids []string) error { return testkit.EachOnce(ids, 0, h.jobs-1) }

func (h *harness) idsIn(texts ...string) (ids []string) {
	for _, text := range texts {
		for _, e := range testkit.DecodeLines[machine.Event](h, text) {
			ids = append(ids, e.ID)
		}
	}
	return ids
}

func (h *harness) idsInOut() (ids []string) {
	for _, path := range h.Published("out") {
		ids = append(ids, h.idsIn(h.Read(path))...)
	}
	return ids
}

// stored returns all that a partition has.
func (h *harness) stored(number int) (all []table.Change) {
	view, err := h.log.View(h.Context(), h.table, number)
	h.Must(err)
	defer view.Close()
	h.Must(view.Scan(nil, func(key, value []byte) error {
		all = append(all, table.Change{Key: append([]byte{}, key...), Value: append([]byte{}, value...)})
		return nil
	}))
	return all
}

// wantNoLeftovers fails if partition 0 stores more than where its log stands.
func (h *harness) wantNoLeftovers() {
	h.Helper()
	var keys []string
	for _, c := range h.stored(0) {
		keys = append(keys, string(c.Key[3:]))
	}
	testkit.Equal(h, "the keys that are left", fmt.Sprint(keys), "[success/end success/progress]")
}
