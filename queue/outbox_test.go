package queue_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"example.com/weir/internal/base/secret"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/jobs/service"
	"example.com/weir/internal/storage/backend"
	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/rig"
	"example.com/weir/internal/testkit/servertest"
	"example.com/weir/profiles"
	"example.com/weir/queue"
)

// server is a node that shows more than a Client does: its log, its broken jobs and its troubles.
type server struct {
	*service.Client
	harness *harness
	logs    *observer.ObservedLogs
}

// serve opens a node on the queue file. Its handler h notes each job's arguments.
func (h *harness) serve(name string, changes ...func(*backend.Options)) server {
	h.Helper()
	core, logs := observer.New(zap.InfoLevel)
	o := backend.Options{Data: h.Path(name), Logger: zap.New(core)}
	o.Kafka.Brokers, o.Kafka.TopicPrefix = h.Cluster.Brokers, h.Cluster.Prefix
	o.Database = secret.Text(h.Cluster.Database)
	for _, change := range changes {
		change(&o)
	}
	c, err := service.Open(h.Context(), o, h.file())
	h.Must(err)
	h.Cleanup(func() { h.Must(c.Close()) })
	h.Must(c.Register(service.Code{Name: "h", Handler: func(_ context.Context, j *machine.Job) error {
		h.notes.Add(string(j.Args))
		return nil
	}}))
	return server{c, h, logs}
}

func (s server) work() (stop func()) { return s.harness.Go(s.Work) }

func (s server) counts(queue string) machine.Counts {
	status, _ := s.Status(s.harness.Context(), queue) // none are zero
	return status.Counts
}

func (s server) awaitDone(queue string, want int64) {
	s.harness.Helper()
	testkit.Eventually(s.harness, "counts", func() machine.Counts { return s.counts(queue) },
		machine.Counts{Done: want, Succeeded: want})
}

func (s server) awaitTrouble(phrase string) {
	s.harness.Helper()
	s.harness.Until(func() error { return testkit.Contains(s.IntakeError("q"), phrase) })
}

// awaitBroken returns a queue's broken jobs by their labels, once there are so many.
func (s server) awaitBroken(queue string, count int64) map[string]machine.Job {
	s.harness.Helper()
	testkit.Eventually(s.harness, "broken jobs", func() int64 { return s.counts(queue).Broken }, count)
	page, err := s.List(s.harness.Context(), queue, machine.Filter{States: []machine.State{machine.Broken}}, 100)
	s.harness.Must(err)
	byLabel := map[string]machine.Job{}
	for _, j := range page.Jobs {
		byLabel[j.Label] = j
	}
	return byLabel
}

// wantInTurn checks the order of jobs whose arguments count from 0, and whose keys go round.
func (h *harness) wantInTurn(keys int) {
	h.Helper()
	next := map[int]int{}
	for _, note := range h.notes.All() {
		n := testkit.Decode[int](h, note)
		h.Assert(n/keys == next[n%keys], "job %d ran out of turn", n)
		next[n%keys]++
	}
}

// guideSQL returns the guide's INSERT, and its table for this kind of database.
func (s shop) guideSQL() (insert, table string) {
	page, err := os.ReadFile(filepath.Join(rig.Root(), "docs", "guide", "outbox.md"))
	s.Must(err)
	blocks := regexp.MustCompile("(?s)```sql\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	return blocks[0][1], s.db.Pick(blocks[1][1], blocks[2][1])
}

func (s shop) makeTable() {
	_, table := s.guideSQL()
	s.db.Do(table)
}

// insert inserts a row for q with each of some arguments, all with one key and no id.
func (s shop) insert(args ...int) {
	s.Helper()
	var rows []string
	for _, n := range args {
		rows = append(rows, fmt.Sprintf("('q', 'k', '%d')", n))
	}
	s.db.Do("INSERT INTO weir_outbox (queue, job_key, args) VALUES " + strings.Join(rows, ", "))
}

// refuseDeletes stands for a crash between adding and deleting, until undo is called.
func (s shop) refuseDeletes() (undo func()) {
	s.db.Do(s.db.Pick(
		`CREATE OR REPLACE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''not now''; END';
		CREATE TRIGGER refuse BEFORE DELETE ON weir_outbox FOR EACH ROW EXECUTE FUNCTION refuse()`,
		`CREATE TRIGGER refuse BEFORE DELETE ON weir_outbox FOR EACH ROW
		SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'not now'`))
	return func() { s.db.Do("DROP TRIGGER refuse" + s.db.Pick(" ON weir_outbox", "")) }
}

func TestTheGuidesInsertAndTable(t *testing.T) {
	onDatabases(t, embedded, func(s shop) {
		s.Write(s.file(), testkit.Recipe(s, "docs/guide/outbox.md#name-the-database",
			"postgres://weir@db/shop", s.db.URL.String(), "send-receipt", "h"))
		s.serve("a").work()
		s.awaitEmpty()
		insert, table := s.guideSQL()
		s.db.Do(insert)
		s.notes.Await(s, `{"order": 1001}`)
		s.awaitEmpty()

		columns := "SELECT column_name, data_type, is_nullable, column_default, collation_name " +
			"FROM information_schema.columns WHERE table_name = 'weir_outbox' AND table_schema = " +
			s.db.Pick("current_schema()", "database()")
		made, err := s.db.Lines(columns)
		s.Must(err)
		other := servertest.NewDatabase(s, s.db.Kind)
		other.Do(table)
		other.Want(columns, made...)
	})
}

func TestTheRecipeForSeveralOutboxes(t *testing.T) {
	postgres, mysql := servertest.NewDatabase(t, "postgres"), servertest.NewDatabase(t, "mysql")
	password, _ := postgres.URL.User.Password()
	t.Setenv("SHOP_PASSWORD", password)
	h := &harness{Harness: testkit.New(t)}
	h.define("", testkit.Recipe(t, "docs/guide/outbox.md#name-the-database/2",
		"db/shop", postgres.URL.Host+postgres.URL.Path, "mysql://weir@crm-db/crm", mysql.URL.String()))
	for _, db := range []*servertest.Database{postgres, mysql} {
		s := shop{h, db}
		tx := s.begin()
		s.addTx(s.outbox(h.file()), tx, queue.New{Queue: "q"})
		s.Must(tx.Commit())
	}
	n := h.open("a", h.noting())
	n.work()
	n.awaitCounts(queue.Counts{Done: 2, Succeeded: 2})
}

func TestMistakesInAnOutboxAreExplained(t *testing.T) {
	for text, want := range map[string]string{
		"":                     "needs the address of a database",
		"jobs.db":              "starts with postgres:// or mysql://",
		"{postgres: {}}":       "outbox",
		"postgres://u:pw@host": "needs a user and a database",
		"{database: 'mysql://u:pw@host/d', postgres: {}}": "is for an address that starts with postgres://",
	} {
		folder := testkit.NewFolder(t)
		folder.Write("queues.yaml", "outbox: "+text)
		_, err := profiles.LoadQueues(folder.Path("queues.yaml"))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), ":pw") {
			t.Errorf("outbox: %s gave %v, want %q", text, err, want)
		}
	}
}

func TestABadRowBecomesABrokenJobThatKeepsWhatItHeld(t *testing.T) {
	onDatabases(t, embedded, func(s shop) {
		s.define("lock: key, sensitive: [card]", "large_messages: {threshold: 1kB, limit: 10kB}")
		s.makeTable()
		long, large := strings.Repeat("k", 5000), `"`+strings.Repeat("x", 20_000)+`"`
		s.db.Do(`INSERT INTO weir_outbox (label, queue, job_id, job_key, args, run_as, priority, run_at) VALUES
			('json', 'q', 'mine', 'k', '{"card": 1', NULL, 7, NULL),
			('no key', 'q', NULL, NULL, '1', NULL, NULL, NULL),
			('long key', 'q', NULL, '` + long + `', '2', NULL, NULL, NULL),
			('large', 'q', NULL, 'k', '` + large + `', NULL, NULL, NULL),
			('as', 'q', NULL, 'k', '3', 'root', NULL, NULL),
			('priority', 'q', NULL, 'k', '4', NULL, 9000000000, NULL),
			('time', 'q', NULL, 'k', '5', NULL, NULL, ` + s.db.Pick("'infinity'", "'0000-00-00'") + `),
			('queue', 'typo', NULL, 'k', '6', NULL, NULL, '2030-01-02 03:04:05'),
			('name', 'a b', NULL, NULL, NULL, NULL, NULL, NULL),
			('handler', NULL, NULL, NULL, NULL, NULL, NULL, NULL),
			('mended', 'q', 'mine', 'k', '7', NULL, NULL, NULL)`)
		n := s.serve("a")
		n.work()
		s.notes.Await(s, "7")
		s.awaitEmpty()
		inQ, inStandard := n.awaitBroken("q", 7), n.awaitBroken("standard", 3)
		want := func(j machine.Job, args string, phrases ...string) {
			s.Helper()
			testkit.Equal(s, "the arguments", string(j.Args), args)
			testkit.MustContain(s, j.Error, phrases...)
		}
		want(inQ["json"], `"{\"card\": 1"`, "not JSON", `{"id":"mine"}`)
		want(inQ["no key"], "1", "locks by key")
		want(inQ["as"], "3", "identities", `{"as":"root"}`)
		want(inQ["priority"], "4", `{"priority":9000000000}`)
		want(inQ["time"], "5", "run_at is "+s.db.Pick("infinity", "0000-00-00"))
		want(inQ["large"], "", "over the limit")
		want(inQ["long key"], "", "the key must be", "is in its arguments")
		want(inStandard["queue"], "6", `there is no queue "typo"`, `{"queue":"typo"}`)
		testkit.Equal(s, "its time", inStandard["queue"].RunAt.Format(time.RFC3339), "2030-01-02T03:04:05Z")
		want(inStandard["name"], "", `{"queue":"a b"}`)
		want(inStandard["handler"], "", "must name its handler")
		testkit.Equal(s, "the large arguments", inQ["large"].Large.Bytes, int64(len(large)))
		testkit.Equal(s, "the wrapped arguments", inQ["long key"].Large.Bytes, int64(len(`{"args":2,"key":""}`+long)))
		s.Assert(inQ["as"].As == "", "a retry would run as root")
		s.Assert(inQ["json"].Key == "k" && inQ["json"].Priority == 7, "lost a field of %+v", inQ["json"])
		s.Assert(inQ["json"].Sensitive.All && inStandard["queue"].Sensitive.Has("card"), "observers could see a card")
	})
}

func TestAMendedRowHasItsKeyAndItsTime(t *testing.T) {
	onDatabases(t, embedded, func(s shop) {
		s.define("lock: {argument: customer}, run_at: {argument: due}")
		s.makeTable()
		s.db.Do(`INSERT INTO weir_outbox (label, queue, args, priority, run_at) VALUES
			('key', 'q', '{"due": "2100-01-01"}', NULL, NULL),
			('due', 'q', '{"customer": "b", "due": "soon"}', NULL, NULL),
			('priority', 'q', '{"customer": "c"}', 9000000000, '2100-01-03 00:00:00')`)
		n := s.serve("a")
		n.work()
		broken := n.awaitBroken("q", 3)
		act := func(label string, action machine.Action) error {
			_, err := n.Act(s.Context(), "q", machine.Filter{ID: broken[label].ID}, action, "")
			return err
		}
		retry := machine.Action{Verb: machine.Retry}
		for label, args := range map[string]string{
			"key": `{"customer": "a", "due": "2100-01-01"}`, "due": `{"customer": "b", "due": "2100-01-02"}`,
		} {
			s.Assert(act(label, retry) != nil, "%s was retried before it was mended", label)
			s.Must(act(label, machine.Action{Verb: machine.Edit, Args: []byte(args)}))
		}
		for label, want := range map[string]string{"key": "a 01-01", "due": "b 01-02", "priority": "c 01-03"} {
			s.Must(act(label, retry))
			testkit.Eventually(s, label, func() string {
				j, _ := n.Get(s.Context(), "q", broken[label].ID, "") // zero while it changes partitions
				return fmt.Sprint(j.State, " ", j.Key, j.RunAt.Format(" 01-02"))
			}, "delayed "+want)
		}
	})
}

func TestARowThatCommitsLateIsNeitherLostNorInTheWay(t *testing.T) {
	onDatabases(t, embedded, func(s shop) {
		s.define("")
		s.makeTable()
		s.insert(1)
		slow := s.begin()
		s.addTx(s.outbox(s.file()), slow, queue.New{Queue: "q", Key: "k", Args: 4})
		s.insert(2, 3)
		s.serve("a").work()
		s.notes.Await(s, "1 2 3")
		s.awaitEmpty()
		s.Must(slow.Commit())
		s.notes.Await(s, "1 2 3 4")
	})
}

func TestRowsThatAreReadAgainAddNothing(t *testing.T) {
	onDatabases(t, embedded, func(s shop) {
		s.define("")
		s.makeTable()
		s.insert(1, 2)
		s.db.Do("INSERT INTO weir_outbox (queue, args) VALUES ('q', 'not JSON')")
		n := s.serve("a")
		undo := s.refuseDeletes()
		stop := n.work()
		n.awaitTrouble("not now")
		s.notes.Await(s, "1 2")
		stop()
		undo()
		n.work()
		s.insert(3)
		s.notes.Await(s, "1 2 3")
		s.awaitEmpty()
		n.awaitBroken("q", 1)
	})
}

func TestRowsThatReplaceAreNotRepeatedHoweverManyTheyAre(t *testing.T) {
	db := servertest.NewDatabase(t, "postgres")
	s := shop{embedded(t), db}
	s.define("")
	s.makeTable()
	db.Do(`INSERT INTO weir_outbox (queue, job_id, job_key, replaces, args)
		SELECT 'q', 'latest', 'k', true, n FROM generate_series(1, 200) AS n`)
	s.insert(201)
	n := s.serve("a")
	undo := s.refuseDeletes()
	stop := n.work()
	n.awaitTrouble("not now")
	s.Until(func() error { return testkit.Expect(s.notes.String() != "", "no job has run") })
	stop()
	undo()
	n.work()
	s.awaitEmpty()
	s.insert(202)
	s.Until(func() error { return testkit.Contains(s.notes.String(), "200 201 202") })
	last := 0
	for _, note := range s.notes.All() {
		ran := testkit.Decode[int](s, note)
		s.Assert(ran > last, "an old job came back: %s", s.notes.String())
		last = ran
	}
}

func TestTheOutboxCanBeInTheLogsDatabase(t *testing.T) {
	db := servertest.NewDatabase(t, "postgres")
	s := shop{embedded(t), db}
	s.define("")
	s.Cluster.Database = db.URL.String()
	s.serve("a").work()
	s.awaitEmpty()
	s.insert(1, 2)
	s.notes.Await(s, "1 2")
}

func TestRowsWaitInTheOutboxWhileTheLogIsDown(t *testing.T) {
	db := servertest.NewDatabase(t, "mysql")
	s := shop{embedded(t), db}
	s.define("")
	proxy, log := servertest.NewDatabase(t, "postgres").Proxied()
	s.Cluster.Database = log
	n := s.serve("a", func(o *backend.Options) { o.Kafka.Timeout = 2 * time.Second })
	n.work()
	s.awaitEmpty()
	s.insert(1)
	n.awaitDone("q", 1)
	s.awaitEmpty()

	proxy.CutIf(func(int64) bool { return true })
	tx := s.begin()
	s.addTx(s.outbox(s.file()), tx, queue.New{Queue: "q", Key: "k", Args: 2})
	s.Must(tx.Commit())
	n.awaitTrouble("the outbox in")
	db.Want("SELECT args FROM weir_outbox", "2")
	proxy.CutIf(nil)
	s.awaitEmpty()
	n.awaitDone("q", 2)
	s.notes.Await(s, "1 2")
}

func TestANodeMovesJobsThatItDoesNotRun(t *testing.T) {
	db := servertest.NewDatabase(t, "mysql")
	s := shop{embedded(t), db}
	s.define("node_type: other")
	s.makeTable()
	s.insert(1)
	n := s.open("a")
	n.work()
	n.awaitCounts(queue.Counts{Ready: 1})
}

func TestNewRowsAreNotTakenForOldOnesWithTheirNumbers(t *testing.T) {
	onDatabases(t, embedded, func(s shop) {
		s.define("")
		s.makeTable()
		s.insert(1, 2)
		undo := s.refuseDeletes()
		n := s.serve("a")
		n.work()
		n.awaitTrouble("not now")
		s.db.Do("TRUNCATE weir_outbox" + s.db.Pick(" RESTART IDENTITY", ""))
		s.insert(1, 2)
		undo()
		s.notes.Await(s, "1 2 1 2")

		s.awaitEmpty()
		s.db.Do("DROP TABLE weir_outbox")
		s.awaitEmpty()
		s.insert(1)
		s.notes.Await(s, "1 2 1 2 1")
	})
}

func TestAnOutageOfTheOutboxStopsNothingElse(t *testing.T) {
	onDatabases(t, embedded, func(s shop) {
		proxy, address := s.db.Proxied()
		var cuts atomic.Int64
		proxy.CutIf(func(int64) bool { return cuts.Add(1) > 0 })
		s.harness.define("", "outbox: "+address)
		s.makeTable()
		s.insert(2)
		n := s.serve("a")
		n.work()
		s.Must(n.Enqueue(s.Context(), []machine.Job{{Queue: "q", Args: []byte("1")}}))
		s.notes.Await(s, "1")
		n.awaitTrouble("the outbox in " + s.db.Kind + "://weir@" + proxy.Address)
		s.Until(func() error { return testkit.Expect(cuts.Load() > 12, "it has not tried three times") })
		proxy.CutIf(nil)
		s.notes.Await(s, "1 2")
		testkit.Eventually(s, "the trouble", func() string { return n.IntakeError("q") }, "")
		testkit.Equal(s, "warnings", n.logs.FilterMessageSnippet("cannot take in jobs").Len(), 1)
	})
}

func TestATableThatIsNotFitIsRefused(t *testing.T) {
	db := servertest.NewDatabase(t, "mysql")
	s := shop{embedded(t), db}
	s.define("")
	_, table := s.guideSQL()
	db.Do(strings.Replace(table, "InnoDB", "MyISAM", 1))
	n := s.serve("a")
	n.work()
	n.awaitTrouble("has no transactions")
	db.Do("ALTER TABLE weir_outbox DROP COLUMN label, ENGINE=InnoDB")
	n.awaitTrouble("has no column label; add it as longtext")
}

// The first node is cut off, in its turn, with rows that it has added and not deleted.
func TestAnotherNodeTakesOverInOrder(t *testing.T) {
	onDatabases(t, onKafka, func(s shop) {
		const jobs, keys = 6000, 500
		s.makeTable()
		var rows []string
		for n := range jobs {
			rows = append(rows, fmt.Sprintf("('q', '%d', '%d')", n%keys, n))
		}
		s.db.Do("INSERT INTO weir_outbox (queue, job_key, args) VALUES " + strings.Join(rows, ", "))

		proxy, address := s.db.Proxied()
		frozen, woken := make(chan struct{}), make(chan struct{})
		freeze, wake := sync.OnceFunc(func() { close(frozen) }), sync.OnceFunc(func() { close(woken) })
		defer wake()
		proxy.Meddle(func(sent []byte) servertest.Fault {
			if bytes.Contains(sent, []byte("DELETE")) {
				freeze()
				<-woken
			}
			return servertest.NoFault
		})
		s.harness.define("threads: 200", "outbox: "+address)
		s.serve("a").work()
		select {
		case <-frozen:
		case <-time.After(testkit.Patience):
			s.Fatal("the first node deleted nothing")
		}
		s.define("threads: 200")
		b := s.serve("b")
		b.work()
		s.awaitEmpty()
		wake()
		b.awaitDone("q", jobs)
		s.wantInTurn(keys)
	})
}

func TestRowsForAnotherNodesQueueWaitForIt(t *testing.T) {
	db := servertest.NewDatabase(t, "postgres")
	s := shop{onKafka(t), db}
	s.Write(s.file(), "outbox: "+db.URL.String()+"\nqueues: {other: {handler: h, partitions: 1, lock: {argument: k}}}")
	other := s.serve("other")
	other.awaitDone("other", 0) // which makes its topics
	s.define("")
	s.makeTable()
	db.Do(`INSERT INTO weir_outbox (queue, args) VALUES ('other', '{"k":1}'), ('typo', '2'), ('q', '3')`)
	n := s.serve("a")
	n.work()
	s.notes.Await(s, "3")
	n.awaitBroken("standard", 1)
	s.Until(func() error { return db.Has("SELECT queue FROM weir_outbox", "other") })
	testkit.Equal(s, "warnings", n.logs.FilterMessageSnippet("settings are not known here").Len(), 1)
	other.work()
	s.notes.Await(s, `3 {"k":1}`)
}

func TestRowsForAStandardQueueThatWasTransferredAreInNobodysWay(t *testing.T) {
	for name, rows := range map[string]string{
		"no queue":  "(handler) SELECT 'h' FROM generate_series(1, 5000)", // which fill a read
		"a mistake": "(queue) VALUES ('typo'), ('a b')",
	} {
		t.Run(name, func(t *testing.T) {
			s := shop{embedded(t), servertest.NewDatabase(t, "postgres")}
			s.define("")
			s.makeTable()
			n := s.serve("a")
			_, err := n.Transfer(s.Context(), s.serve("b").Service, []string{"standard"}, "ada")
			s.Must(err)
			s.db.Do("INSERT INTO weir_outbox " + rows)
			left, err := s.db.Lines("SELECT count(*) FROM weir_outbox")
			s.Must(err)
			s.insert(1)
			n.work()
			s.notes.Await(s, "1")
			s.Until(func() error { return s.db.Has("SELECT count(*) FROM weir_outbox", left...) })
		})
	}
}
