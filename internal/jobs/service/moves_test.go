package service_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/base/secret"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/jobs/service"
	"example.com/weir/internal/storage/backend"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/internal/testkit"
	"example.com/weir/profiles"
)

const movedQueues = `
large_messages: {threshold: 1KB}
queues:
  standard: {partitions: 1}
  calls: {handler: record, partitions: 2, lock_group: accounts}
  bills: {handler: record, partitions: 1, lock_group: accounts}
  outside: {virtual: true, partitions: 2}
`

// site is a Service on a log, whose changes can be made to fail.
type site struct {
	*testkit.Harness
	*service.Service
	log *failingLog

	mu  sync.Mutex
	ran map[string][]string // ids by key
}

// failingLog fails every change from some on, as if its process had died before that one.
type failingLog struct {
	txlog.Log
	txlog.Sealer
	left atomic.Int64
}

var errDied = errors.New("died")

func (l *failingLog) unless(change func() error) error {
	if l.left.Add(-1) < 0 {
		return errDied
	}
	return change()
}

func (l *failingLog) Seal(ctx context.Context, stream string) error {
	return l.unless(func() error { return l.Sealer.Seal(ctx, stream) })
}

func (l *failingLog) Delete(ctx context.Context, names ...string) (err error) {
	for _, name := range names {
		err = errors.Join(err, l.unless(func() error { return l.Log.Delete(ctx, name) }))
	}
	return err
}

func (l *failingLog) Own(ctx context.Context, table string, partition int) (txlog.Owner, error) {
	owner, err := l.Log.Own(ctx, table, partition)
	return failingOwner{owner, l}, err
}

type failingOwner struct {
	txlog.Owner
	log *failingLog
}

func (o failingOwner) Commit(ctx context.Context, txn *txlog.Txn) error {
	return o.log.unless(func() error { return o.Owner.Commit(ctx, txn) })
}

// openSite runs a Service with its own data folder, until closed is called or the test ends.
func openSite(h *testkit.Harness, data string) (s *site, closed func()) {
	return openSiteWith(h, data, movedQueues)
}

func openSiteWith(h *testkit.Harness, data, queues string) (s *site, closed func()) {
	h.Write("queues.yaml", queues)
	config, err := profiles.LoadQueues(h.Path("queues.yaml"))
	h.Must(err)
	s = &site{Harness: h, ran: map[string][]string{}}
	s.Service, err = service.New(config, backend.Options{
		Data: h.Path(data), Database: secret.Text(h.Cluster.Database), MemoryBytes: 200 << 20,
		Kafka: backend.Kafka{Brokers: h.Cluster.Brokers, TopicPrefix: h.Cluster.Prefix},
	})
	h.Must(err)
	h.Must(s.Register(service.Code{Name: "record", Handler: func(_ context.Context, j *machine.Job) error {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.ran[j.Key] = append(s.ran[j.Key], fmt.Sprint(j.ID, ":", len(j.Args)))
		return nil
	}}))
	opened := make(chan struct{})
	closed = h.Go(func(ctx context.Context) error {
		return backend.With(ctx, s.Options(), "queues", true, func(b *backend.Backend) error {
			s.log = &failingLog{Log: b.Log, Sealer: b.Log.(txlog.Sealer)}
			s.log.left.Store(1 << 60)
			failing := *b
			failing.Log = s.log
			err := s.With(ctx, &failing, func(context.Context) error {
				close(opened)
				<-ctx.Done()
				return nil
			})
			if errors.Is(err, errDied) {
				return nil
			}
			return err
		})
	})
	<-opened
	return s, closed
}

// addCalls adds jobs of three keys to the two queues of a lock group. It adds to want how they are to run.
func (s *site) addCalls(first, count int, want map[string][]string) {
	s.Helper()
	for id := first; id < first+count; id++ {
		j := machine.Job{Queue: []string{"calls", "bills"}[id%2], ID: fmt.Sprint(id), Key: fmt.Sprint(id % 3)}
		j.Args = fmt.Appendf(nil, `{"a":"%s"}`, strings.Repeat("x", id%5*400))
		want[j.Key] = append(want[j.Key], fmt.Sprint(j.ID, ":", len(j.Args)))
		s.Must(s.Enqueue(s.Context(), []machine.Job{j}))
	}
}

// awaitRun works until the jobs have run, each once and in its key's order.
func (s *site) awaitRun(want map[string][]string) {
	s.Helper()
	defer s.Go(s.Work)()
	testkit.Eventually(s, "what has run", func() string {
		s.mu.Lock()
		defer s.mu.Unlock()
		return fmt.Sprint(s.ran)
	}, fmt.Sprint(want))
}

func (s *site) status(queue string) service.Status {
	s.Helper()
	status, err := s.Status(s.Context(), queue)
	s.Must(err)
	return status
}

func (s *site) rescale(queue string, partitions int) {
	s.Helper()
	_, err := s.Rescale(s.Context(), queue, partitions, "ann")
	s.Must(err)
}

func (s *site) transfer(to *site, queues ...string) error {
	_, err := s.Transfer(s.Context(), to.Service, queues, "ann")
	return err
}

func (s *site) topics() string {
	topics, err := s.log.Topics(s.Context(), service.TopicBase("weir")+"calls")
	s.Must(err)
	return strings.ReplaceAll(fmt.Sprint(topics), service.TopicBase("weir"), "")
}

func refused(t testing.TB, err, class error, phrases ...string) {
	t.Helper()
	if !errors.Is(err, class) {
		t.Fatalf("got %v, want an error that is %q", err, class)
	}
	testkit.MustContain(t, err.Error(), phrases...)
}

func TestARescaleCanDieBeforeAnyChange(t *testing.T) {
	for changes, ended := int64(0), false; !ended; changes++ {
		t.Run(fmt.Sprint("after ", changes), func(t *testing.T) {
			h := testkit.New(t)
			want := map[string][]string{}
			s, closed := openSite(h, "data")
			s.addCalls(0, 12, want)
			s.log.left.Store(changes)
			_, err := s.Rescale(h.Context(), "calls", 3, "ann")
			ended = !errors.Is(err, errDied)
			h.Assert(!ended || (err == nil && changes > 5), "it ended with %v", err)
			closed()

			s, _ = openSite(h, "data")
			s.addCalls(6, 12, map[string][]string{}) // of which half are there
			s.addCalls(12, 6, want)
			s.rescale("calls", 3)
			testkit.Equal(h, "partitions", s.status("calls").Partitions, 3)
			testkit.Equal(h, "tables", strings.Count(s.topics(), ".state"), 1)
			s.awaitRun(want)
		})
	}
}

func TestATransferCanDieBeforeAnyChange(t *testing.T) {
	testkit.Long(t)
	t.Parallel()
	for _, dying := range []int{0, 1} {
		for changes, ended := int64(0), false; !ended; changes++ {
			t.Run(fmt.Sprint("side ", dying, " after ", changes), func(t *testing.T) {
				h := testkit.New(t)
				want := map[string][]string{}
				from, fromClosed := openSite(h, "from")
				to, toClosed := openSite(h, "to")
				from.addCalls(0, 12, want)
				[]*site{from, to}[dying].log.left.Store(changes)
				err := from.transfer(to, "calls", "bills")
				ended = !errors.Is(err, errDied)
				h.Assert(!ended || (err == nil && changes > 5), "it ended with %v", err)
				fromClosed()
				toClosed()

				from, _ = openSite(h, "from")
				to, _ = openSite(h, "to")
				// This calls it off, unless the source may have handed the queue over. Bills keeps its remains.
				_, _ = to.Rescale(h.Context(), "calls", 2, "ann")
				h.Must(from.transfer(to, "calls", "bills"))
				to.addCalls(6, 12, map[string][]string{})
				to.addCalls(12, 6, want)
				to.awaitRun(want)
				testkit.Equal(h, "what the source has left", from.topics(), "map[calls.commands:2 calls.move:1]")
				testkit.Equal(h, "its large messages", len(h.Glob("from/large/*")), 0)
			})
		}
	}
}

func TestASenderWithTheOldAddressIsRefused(t *testing.T) {
	testkit.OnEvery(t, func(h *testkit.Harness) {
		s, _ := openSite(h, "data")
		feed := func() *txlog.Txn {
			var txn txlog.Txn
			f, err := s.Feed(h.Context(), "outside")
			h.Must(err)
			h.Must(f.Add(h.Context(), &txn, machine.Job{Args: []byte("{}")}))
			f.Flush(&txn)
			return &txn
		}
		own := txlog.Topic{Name: h.Cluster.Prefix + ".own", Table: true}
		h.Must(s.log.Create(h.Context(), 1, own))
		owner, err := s.log.Own(h.Context(), own.Name, 0)
		h.Must(err)
		defer owner.Close()
		h.Must(owner.Commit(h.Context(), feed()))
		sent, committed := feed(), feed()

		s.rescale("outside", 3)
		refused(h, s.log.Send(h.Context(), sent), txlog.ErrSealed)
		refused(h, owner.Commit(h.Context(), committed), txlog.ErrSealed)
		h.Must(s.log.Send(h.Context(), feed()))
		testkit.Eventually(h, "the counts", func() machine.Counts { return s.status("outside").Counts },
			machine.Counts{Ready: 2})
	})
}

func TestAConsumersLeasesOutlastARescaleAndATransfer(t *testing.T) {
	h := testkit.Embedded(t)
	from, _ := openSite(h, "from")
	to, _ := openSite(h, "to")
	for id := range 10 {
		h.Must(from.Enqueue(h.Context(), []machine.Job{{Queue: "outside", ID: fmt.Sprint(id)}}))
	}
	leased, err := from.Take(h.Context(), "outside", machine.Take{Most: 10, Worker: "w", Term: time.Hour}, 0)
	h.Must(err)
	from.rescale("outside", 1)
	from.rescale("outside", 5)
	h.Must(from.transfer(to, "outside"))
	for _, j := range leased {
		h.Must(to.Finish(h.Context(), "outside", j.Lease, machine.Result{Outcome: machine.Succeeded}))
	}
	refused(h, to.Finish(h.Context(), "outside", leased[0].Lease, machine.Result{Outcome: machine.Failed}),
		errs.ErrConflict, "has ended")
	testkit.Equal(h, "the counts", to.status("outside").Counts, machine.Counts{Done: 10, Succeeded: 10})
}

func TestATransferTakesTheControlsAlongAndLeavesWord(t *testing.T) {
	h := testkit.Embedded(t)
	ctx := h.Context()
	from, _ := openSite(h, "from")
	to, _ := openSite(h, "to")
	h.Must(from.Create(ctx, "made", "{handler: record, partitions: 2}", "bob"))
	from.rescale("made", 3)
	h.Must(from.Change(ctx, "made", "{threads: 3}", "bob")) // which a count of 2 in its settings would refuse
	h.Must(from.Change(ctx, "calls", "{threads: 7}", "bob"))
	h.Must(from.Switch(ctx, "made", "pause", "bob", "the bank is down"))
	h.Must(from.Hold(ctx, "", true, "bob", "moving"))
	h.Must(from.SetSchedule(ctx, "nightly", `{queue: made, cron: "0 3 * * *"}`, "bob"))
	h.Must(from.PauseSchedule(ctx, "nightly", true, "bob", ""))
	describe := func(s *site) string {
		all, err := s.Statuses(ctx)
		h.Must(err)
		text, err := json.Marshal(all)
		h.Must(err)
		return strings.NewReplacer(".commands.1", ".commands", ".commands.2", ".commands").Replace(string(text))
	}
	before := describe(from)

	h.Must(from.transfer(to))
	testkit.Equal(h, "the queues", describe(to), before)
	changes, err := to.Changes(ctx, "made")
	h.Must(err)
	var actions []string
	for _, c := range slices.Backward(changes) {
		actions = append(actions, c.Action)
	}
	testkit.Equal(h, "the history", fmt.Sprint(actions), "[create rescale change pause hold add pause transfer]")
	for _, queue := range []string{"made", "calls"} {
		refused(h, from.Enqueue(ctx, []machine.Job{{Queue: queue}}), errs.ErrConflict, "transferred to", h.Path("to"))
		testkit.Equal(h, "the state", from.status(queue).State, service.Transferred)
	}
	h.Must(from.transfer(to)) // which has nothing left to do

	h.Must(to.Switch(ctx, "made", "resume", "bob", ""))
	before = describe(to)
	h.Must(to.transfer(from))
	testkit.Equal(h, "the queues when they are back", describe(from), before)
}

func TestATransferIsRefusedBeforeItStopsAnything(t *testing.T) {
	h := testkit.Embedded(t)
	from, _ := openSite(h, "from")
	to, _ := openSite(h, "to")
	wantFrom, wantTo := map[string][]string{}, map[string][]string{}
	from.addCalls(0, 6, wantFrom)
	to.addCalls(10, 1, wantTo)
	refused(h, from.transfer(to, "calls"), errs.ErrInvalid, "calls and bills", "together")
	refused(h, from.transfer(to, "cals"), errs.ErrNotFound, "calls")
	refused(h, from.transfer(from), errs.ErrInvalid, "already")
	refused(h, from.transfer(to), errs.ErrConflict, "has jobs on")
	_, err := from.Rescale(h.Context(), "calls", 0, "ann")
	refused(h, err, errs.ErrInvalid, "from 1 to")
	from.awaitRun(wantFrom)
	to.awaitRun(wantTo)
}

func TestATransferThatCannotEndIsCalledOffAndDoneLater(t *testing.T) {
	h := testkit.Embedded(t)
	from, _ := openSite(h, "from")
	to, _ := openSite(h, "to")
	want := map[string][]string{}
	from.addCalls(0, 3, want)
	h.Must(from.Enqueue(h.Context(), []machine.Job{
		{Queue: "calls", ID: "lost", Args: fmt.Appendf(nil, `{"a":"%s"}`, strings.Repeat("x", 2000))},
		{Queue: "bills", ID: "copied once"},
	}))
	h.RemoveAll("from/large")
	testkit.MustContain(h, fmt.Sprint(from.transfer(to, "calls", "bills")), "job lost", "call it off")
	refused(h, from.Enqueue(h.Context(), []machine.Job{{Queue: "calls"}}), errs.ErrConflict, "is being transferred")

	for queue, id := range map[string]string{"calls": "lost", "bills": "copied once"} {
		from.rescale(queue, 2)
		_, err := from.Act(h.Context(), queue, machine.Filter{ID: id}, machine.Action{Verb: machine.Delete}, "")
		h.Must(err)
	}
	from.addCalls(3, 6, want)
	h.Must(from.transfer(to, "calls", "bills"))
	to.awaitRun(want)
}

func TestJobsAreNotMovedIntoAQueueThatIsBeingRescaled(t *testing.T) {
	h := testkit.Embedded(t)
	s, _ := openSite(h, "data")
	h.Must(s.Create(h.Context(), "made", "{virtual: true}", "bob"))
	h.Must(s.Enqueue(h.Context(), []machine.Job{{Queue: "outside", ID: "a"}}))
	s.log.left.Store(1)
	_, err := s.Rescale(h.Context(), "made", 2, "ann")
	refused(h, err, errDied)
	s.log.left.Store(1 << 60)
	status := s.status("made")
	testkit.Equal(h, "the state", status.State, service.Moving)
	testkit.MustContain(h, status.Missing, "run `weir queue rescale` again")
	move := func() error {
		_, err := s.Act(h.Context(), "outside", machine.Filter{ID: "a"}, machine.Action{Verb: machine.Move}, "made")
		return err
	}
	refused(h, move(), errs.ErrConflict, "made is being rescaled")

	s.rescale("made", 2)
	h.Must(move())
	testkit.Equal(h, "the counts", s.status("made").Counts, machine.Counts{Ready: 1})
	_, err = s.Act(h.Context(), "made", machine.Filter{ID: "a"}, machine.Action{Verb: machine.Delete}, "")
	h.Must(err)
	h.Must(s.Delete(h.Context(), "made", "bob"))
	left, err := s.log.Topics(h.Context(), service.TopicBase("weir")+"made")
	h.Must(err)
	testkit.Equal(h, "topics after a drop", len(left), 0)
}

func TestATransferIsCalledOffWhenOnlyTheLockGroupHasBegunToLeave(t *testing.T) {
	h := testkit.Embedded(t)
	from, _ := openSite(h, "from")
	to, _ := openSite(h, "to")
	want := map[string][]string{}
	from.addCalls(0, 3, want)
	from.log.left.Store(1)
	refused(h, from.transfer(to, "calls", "bills"), errDied)
	from.log.left.Store(1 << 60)
	from.rescale("calls", 2)
	from.addCalls(3, 3, want)
	from.awaitRun(want)
}

func TestATargetThatCallsATransferOffRunsOnlyItsOwnJobs(t *testing.T) {
	h := testkit.Embedded(t)
	from, _ := openSite(h, "from")
	to, _ := openSite(h, "to")
	from.addCalls(0, 3, map[string][]string{})
	from.addCalls(4, 1, map[string][]string{}) // a large one, in the queue that is copied last
	h.RemoveAll("from/large")
	testkit.MustContain(h, fmt.Sprint(from.transfer(to, "calls", "bills")), "call it off")
	want := map[string][]string{}
	to.addCalls(10, 6, want)
	to.rescale("calls", 2)
	to.rescale("bills", 1)
	to.awaitRun(want)
}

func TestAQueueThatHasLeftItsLockGroupTakesNoLockAlong(t *testing.T) {
	h := testkit.Embedded(t)
	grouped := movedQueues + "  held: {virtual: true, partitions: 1, lock_group: accounts}\n"
	from, closed := openSiteWith(h, "from", grouped)
	h.Must(from.Enqueue(h.Context(), []machine.Job{{Queue: "held", Key: "0"}}))
	stop := h.Go(from.Work)
	testkit.Eventually(h, "the jobs that have their lock", func() int {
		leased, err := from.Take(h.Context(), "held", machine.Take{Most: 1, Worker: "w", Term: time.Hour}, 0)
		h.Must(err)
		return len(leased)
	}, 1)
	stop()
	closed()

	alone := movedQueues + "  held: {virtual: true, partitions: 1}\n"
	from, _ = openSiteWith(h, "from", alone)
	to, _ := openSiteWith(h, "to", alone)
	h.Must(from.transfer(to, "held"))
	want := map[string][]string{}
	from.addCalls(0, 1, want)
	from.awaitRun(want)
}

func TestALockGroupTakesNothingAlongOfAQueueThatStays(t *testing.T) {
	h := testkit.Embedded(t)
	const file = "queues:\n  standard: {partitions: 1}\n  goes: {virtual: true, partitions: 1, lock_group: g}\n"
	from, closed := openSiteWith(h, "from", file+"  stays: {virtual: true, partitions: 1, lock_group: g}\n")
	h.Must(from.Hold(h.Context(), "stays", true, "ana", ""))
	for _, queue := range []string{"stays", "goes"} {
		h.Must(from.Enqueue(h.Context(), []machine.Job{{Queue: queue, Key: "0"}}))
		from.status(queue)
	}
	closed()

	from, _ = openSiteWith(h, "from", file)
	to, _ := openSiteWith(h, "to", file)
	testkit.MustContain(h, fmt.Sprint(from.transfer(to, "stays")), "its lock group is not known")
	h.Must(from.transfer(to, "goes"))
	h.Go(to.Work)
	testkit.Eventually(h, "the jobs that have their lock", func() int {
		leased, err := to.Take(h.Context(), "goes", machine.Take{Most: 1, Worker: "w", Term: time.Hour}, 0)
		h.Must(err)
		return len(leased)
	}, 1)
}

func TestLogLinesThatWaitGoThroughRescalesAndATransfer(t *testing.T) {
	h := testkit.Embedded(t)
	logged := func(file string) string {
		return movedQueues + "  mail: {handler: record, partitions: 3, logs: {success: " + file + "}}\n"
	}
	ctx := h.Context()
	run := func(s *site, first, count int) {
		want := s.status("mail").Counts.Succeeded + int64(count)
		for id := first; id < first+count; id++ {
			h.Must(s.Enqueue(ctx, []machine.Job{{Queue: "mail", ID: fmt.Sprint(id)}}))
		}
		defer h.Go(s.Work)()
		testkit.Eventually(h, "the jobs that ran", func() int64 { return s.status("mail").Counts.Succeeded }, want)
	}
	clearLog := func(s *site) {
		_, err := s.Act(ctx, "mail", machine.Filter{}, machine.Action{Verb: machine.Delete}, "")
		h.Must(err)
	}
	awaitLines := func(s *site) {
		testkit.Eventually(h, "the logs that wait", func() int { return len(s.status("mail").Logs) }, 0)
	}
	h.Write("blocked", "") // a file, so nothing can be written under it
	from, _ := openSiteWith(h, "from", logged("blocked/done.log"))
	run(from, 0, 10)
	from.rescale("mail", 2)
	run(from, 10, 5)
	from.rescale("mail", 4)
	run(from, 15, 5)

	to, closed := openSiteWith(h, "to", logged("blocked/done.log"))
	run(to, 20, 10)
	clearLog(to)
	refused(h, from.transfer(to, "mail"), errs.ErrConflict, "log lines")
	closed()

	to, _ = openSiteWith(h, "to", logged("done.log"))
	awaitLines(to)
	h.Must(from.transfer(to, "mail"))
	run(to, 30, 10)
	awaitLines(to)
	var ids []string
	for _, e := range testkit.DecodeLines[machine.Event](h, h.Read("done.log")) {
		ids = append(ids, e.ID)
	}
	h.Must(testkit.EachOnce(ids, 0, 39))
}

func TestAJobThatIsPostedDuringARescaleKeepsItsPlaceInItsLockGroup(t *testing.T) {
	h := testkit.Embedded(t)
	s, _ := openSite(h, "data")
	s.log.left.Store(1)
	_, err := s.Rescale(h.Context(), "calls", 3, "ann")
	refused(h, err, errDied)
	s.log.left.Store(1 << 60)
	for _, queue := range []string{"calls", "bills"} {
		_, err := s.Post(h.Context(), []machine.Job{{Queue: queue, ID: queue, Key: "k", Args: []byte("{}")}})
		h.Must(err)
	}
	s.rescale("calls", 3)
	s.awaitRun(map[string][]string{"k": {"calls:2", "bills:2"}})
}
