package service_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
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

const queueFile = `
large_messages: {threshold: 1KB}
queues:
  standard: {partitions: 1}
  mail: {handler: note, partitions: 2, threads: 1, max_attempts: 1, pause_after: 2, sensitive: [card]}
  outside: {virtual: true, partitions: 2}
`

// fixture is a Client on a log of its own. Its handler notes the id of each job, and fails those labelled so.
type fixture struct {
	*testing.T
	*service.Client
	folder   *testkit.Folder
	database string

	mu  sync.Mutex
	ran []string
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	return newFixtureOn(t, "")
}

func onEmbeddedAndPostgres(t *testing.T, test func(*testing.T, *fixture)) {
	t.Parallel()
	t.Run("embedded", func(t *testing.T) { test(t, newFixture(t)) })
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		test(t, newFixtureOn(t, testkit.Postgres(t)))
	})
}

func newFixtureOn(t *testing.T, database string) *fixture {
	f := &fixture{T: t, folder: testkit.NewFolder(t), database: database}
	f.folder.Write("queues.yaml", queueFile)
	f.open()
	t.Cleanup(func() { _ = f.Close() })
	return f
}

func (f *fixture) open() {
	var err error
	f.Client, err = service.Open(f.Context(), backend.Options{Database: secret.Text(f.database)}, f.folder.Path("queues.yaml"))
	testkit.Must(f, err)
	testkit.Must(f, f.Register(service.Code{Name: "note", Handler: func(_ context.Context, j *machine.Job) error {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.ran = append(f.ran, j.ID)
		if j.Label == "fail" {
			return errors.New("card 4111 is bad")
		}
		return nil
	}}))
}

// work runs jobs until the test ends.
func (f *fixture) work() {
	ended := make(chan error, 1)
	go func() { ended <- f.Work(f.Context()) }()
	f.Cleanup(func() { testkit.Must(f, <-ended) })
}

func (f *fixture) add(jobs ...machine.Job) { testkit.Must(f, f.Enqueue(f.Context(), jobs)) }

func (f *fixture) ranSoFar() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return strings.Join(f.ran, " ")
}

func (f *fixture) mailStatus() service.Status {
	status, err := f.Status(f.Context(), "mail")
	testkit.Must(f, err)
	return status
}

func (f *fixture) refuses(what string, err, class error) {
	f.Helper()
	if !errors.Is(err, class) {
		f.Errorf("%s: got %v, want an error that is %q", what, err, class)
	}
}

func TestJobsOutliveTheirProcessAndStartByPriority(t *testing.T) {
	f := newFixture(t)
	f.add(machine.Job{Queue: "mail", ID: "1", Priority: 1}) // one alone takes another way than several do
	f.add(machine.Job{Queue: "mail", ID: "3", Priority: 3}, machine.Job{Queue: "mail", ID: "2", Priority: 2})
	testkit.Must(t, f.Close())
	f.refuses("adding after Close", f.Enqueue(t.Context(), []machine.Job{{Queue: "mail"}}), errs.ErrUnavailable)

	f.open()
	f.work()
	testkit.Eventually(t, "the counts", func() machine.Counts { return f.mailStatus().Counts },
		machine.Counts{Done: 3, Succeeded: 3})
	testkit.Equal(t, "the jobs that ran", f.ranSoFar(), "3 2 1")
}

func TestOneBadJobRefusesItsWholeBatch(t *testing.T) {
	onEmbeddedAndPostgres(t, func(t *testing.T, f *fixture) {
		for class, bad := range map[error]machine.Job{
			errs.ErrInvalid:  {Queue: "mail", Args: []byte("{")},
			errs.ErrNotFound: {Queue: "post"},
		} {
			f.refuses(fmt.Sprint(bad), f.Enqueue(t.Context(), []machine.Job{{Queue: "mail"}, bad}), class)
		}
		testkit.Equal(t, "the counts", f.mailStatus().Counts, machine.Counts{})
	})
}

func TestPostTellsARepeatFromANewJob(t *testing.T) {
	onEmbeddedAndPostgres(t, func(t *testing.T, f *fixture) {
		for _, want := range []service.Receipt{service.Added, service.Existed} {
			receipt, err := f.Post(t.Context(), []machine.Job{{Queue: "mail", ID: "a"}})
			testkit.Must(t, err)
			testkit.Equal(t, "the receipt", receipt, want)
		}
	})
}

func TestPagesListEveryPartitionsJobsOnceInOrder(t *testing.T) {
	onEmbeddedAndPostgres(t, func(t *testing.T, f *fixture) {
		var batch []machine.Job
		for n := range 7 {
			batch = append(batch, machine.Job{Queue: "mail", ID: fmt.Sprint(n), Priority: n})
		}
		f.add(batch...)
		listed := ""
		for filter := (machine.Filter{}); ; {
			page, err := f.List(t.Context(), "mail", filter, 2)
			testkit.Must(t, err)
			for _, j := range page.Jobs {
				listed += j.ID
			}
			filter.From = page.Next
			if page.Next == (machine.Position{}) {
				break
			}
		}
		testkit.Equal(t, "the ids", listed, "6543210")
	})
}

func TestFailuresPauseAQueueAndAMaskHidesTheirErrors(t *testing.T) {
	onEmbeddedAndPostgres(t, func(t *testing.T, f *fixture) {
		args := []byte(`{"to":{"card":4111},"n":1}`)
		f.add(
			machine.Job{Queue: "mail", Key: "k", ID: "a", Label: "fail", Args: args},
			machine.Job{Queue: "mail", Key: "k", ID: "b", Label: "fail"},
			machine.Job{Queue: "mail", Key: "k", ID: "c"})
		f.work()
		testkit.Eventually(t, "the state", func() service.State { return f.mailStatus().State }, service.Paused)
		testkit.Equal(t, "the jobs that ran", f.ranSoFar(), "a b")

		mask, status := f.Mask(t.Context(), "mail"), f.mailStatus()
		testkit.MustContain(t, status.Because.Text, "4111")
		mask.Status(&status)
		testkit.Equal(t, "the masked reason", status.Because.Text, "2 attempts in a row failed")
		j, err := f.Get(t.Context(), "mail", "a", "")
		testkit.Must(t, err)
		mask.Job(&j)
		if shown := fmt.Sprint(string(j.Args), j.Error, j.Failures[0].Error); strings.Contains(shown, "4111") || !strings.Contains(shown, `"n":1`) {
			t.Errorf("a masked job shows %s", shown)
		}

		testkit.Must(t, f.Switch(t.Context(), "mail", "resume", "ana", ""))
		testkit.Eventually(t, "the jobs that ran", f.ranSoFar, "a b c")
	})
}

func TestALeaseHasOneOutcomeAndItsLargeMessageGoesWithIt(t *testing.T) {
	onEmbeddedAndPostgres(t, func(t *testing.T, f *fixture) {
		args := `"` + strings.Repeat("x", 2000) + `"`
		stored := func() int {
			entries, _ := os.ReadDir(backend.LargeDir(f.Options().Data))
			return len(entries)
		}
		f.add(machine.Job{Queue: "outside", Args: []byte(args)})
		testkit.Equal(t, "large messages", stored(), 1)

		leased, err := f.Take(t.Context(), "outside", machine.Take{Most: 5, Worker: "ana"}, 0)
		testkit.Must(t, err)
		testkit.Equal(t, "jobs", len(leased), 1)
		testkit.Equal(t, "the arguments", string(leased[0].Args), args)
		testkit.Must(t, f.Finish(t.Context(), "outside", leased[0].Lease, machine.Result{Outcome: machine.Succeeded}))
		err = f.Finish(t.Context(), "outside", leased[0].Lease, machine.Result{Outcome: machine.Failed})
		f.refuses("a second outcome", err, errs.ErrConflict)
		testkit.Eventually(t, "large messages", stored, 0)
	})
}

func TestAQueueIsDeletedOnlyOnceItsJobsHaveMoved(t *testing.T) {
	onEmbeddedAndPostgres(t, func(t *testing.T, f *fixture) {
		testkit.Must(t, f.Create(t.Context(), "extra", `{virtual: true, partitions: 1}`, "ana"))
		f.refuses("creating it again", f.Create(t.Context(), "extra", `{virtual: true}`, "ana"), errs.ErrConflict)
		f.add(machine.Job{Queue: "extra", ID: "a"})
		f.refuses("deleting it with a job", f.Delete(t.Context(), "extra", "ana"), errs.ErrConflict)

		acted, err := f.Act(t.Context(), "extra", machine.Filter{}, machine.Action{Verb: machine.Move}, "mail")
		testkit.Must(t, err)
		testkit.Equal(t, "the move", acted, service.Acted{Changed: 1})
		testkit.Must(t, f.Delete(t.Context(), "extra", "ana"))
		_, err = f.Status(t.Context(), "extra")
		f.refuses("its status", err, errs.ErrNotFound)
		testkit.Equal(t, "the other queue's counts", f.mailStatus().Counts, machine.Counts{Ready: 1})
	})
}

func TestATraceShowsEachEventOfItsQueue(t *testing.T) {
	onEmbeddedAndPostgres(t, func(t *testing.T, f *fixture) {
		f.work()
		var events []string
		enough := errors.New("enough")
		began := func() { f.add(machine.Job{Queue: "outside", ID: "other"}, machine.Job{Queue: "mail", ID: "a"}) }
		ctx, stop := context.WithTimeout(t.Context(), time.Minute)
		defer stop()
		err := f.Trace(ctx, "mail", "", began, func(e machine.Event) error {
			events = append(events, e.ID+" "+e.Event)
			if e.Event == "done" {
				return enough
			}
			return nil
		})
		testkit.Equal(t, "the error", err, enough)
		testkit.Equal(t, "the events", strings.Join(events, ", "), "a enqueued, a started, a done")
	})
}

func TestSpooledJobsArriveOnceThereIsALog(t *testing.T) {
	onEmbeddedAndPostgres(t, func(t *testing.T, f *fixture) {
		config, err := profiles.LoadQueues(f.folder.Path("queues.yaml"))
		testkit.Must(t, err)
		offline, err := service.New(config, backend.Options{})
		testkit.Must(t, err)
		offline.Close(errors.New("no brokers"))
		testkit.Must(t, offline.Spooling(t.Context(), f.folder.Path("spool"), func(ctx context.Context) error {
			receipt, err := offline.Post(ctx, []machine.Job{{Queue: "mail", ID: "a"}})
			testkit.Equal(t, "the receipt", receipt, service.Accepted)
			return err
		}))

		testkit.Must(t, f.Spooling(t.Context(), f.folder.Path("spool"), func(context.Context) error {
			testkit.Eventually(t, "the bytes in the spool", f.Spooled, 0)
			return nil
		}))
		testkit.Equal(t, "the counts", f.mailStatus().Counts, machine.Counts{Ready: 1})
	})
}

func TestConnectNeedsBrokers(t *testing.T) {
	if _, err := service.Connect(t.Context(), backend.Options{Data: t.TempDir()}); !errors.Is(err, txlog.ErrNoBrokers) {
		t.Errorf("got %v", err)
	}
}
