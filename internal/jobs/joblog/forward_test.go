package joblog_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"example.com/weir/internal/jobs/joblog"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/internal/storage/txlog/kafka"
	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/servertest"
	"example.com/weir/profiles"
)

// failEachCommit loses each commit of a delivery in turn, or only its reply, and has the next owner go on.
func (h *harness) failEachCommit(read func() []string) {
	for commit, reached := int64(1), true; reached; commit++ {
		for _, happens := range []bool{false, true} {
			h.open(0).succeed(2).succeed(1).crash()
			reached = h.crashAt(commit, happens)
			h.deliver()
			h.Assert(reached || commit > 1, "nothing was committed")
		}
	}
	h.Until(func() error { return h.hasAll(read()) })
	h.wantNoLeftovers()
	testkit.Equal(h, "the warnings", h.warnings.Len(), 0)
}

func tableAt(address string) string { return fmt.Sprintf("{to: %q, table: done}", address) }

func idsInTable(h *harness, db *servertest.Database) []string {
	ids, err := db.Lines("SELECT id FROM done")
	h.Must(err)
	return ids
}

// newTopic makes one, and returns what reads the ids that it has had.
func newTopic(h *harness, cluster *testkit.Cluster) (name string, read func() []string) {
	name = cluster.Prefix + ".lines"
	_, err := cluster.Admin.CreateTopic(h.Context(), 2, 1, nil, name)
	h.Must(err)
	client := cluster.Client(h, kgo.ConsumeTopics(name), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	var ids []string
	return name, func() []string {
		ctx, stop := context.WithTimeout(h.Context(), 200*time.Millisecond)
		defer stop()
		client.PollFetches(ctx).EachRecord(func(r *kgo.Record) { ids = append(ids, h.idsIn(string(r.Value)+"\n")...) })
		return ids
	}
}

func TestEachLineArrivesOnceWhicheverCommitFails(t *testing.T) {
	t.Parallel()
	t.Run("file", func(t *testing.T) {
		h := newHarness(t)
		h.logTo("logs/done.log")
		h.failEachCommit(func() []string { return h.idsIn(h.Read("logs/done.log")) })
	})
	t.Run("folder", func(t *testing.T) {
		h := newHarness(t)
		h.logTo(`{to: out, max_file_rows: 2, name: "{partition}-{seq}"}`)
		h.failEachCommit(func() []string { return h.idsInOut() })
	})
	t.Run("sftp", func(t *testing.T) {
		h := newHarness(t)
		server := servertest.SFTP(t)
		h.logTo(fmt.Sprintf("{to: %q, %s}", server.URL("out"), server.YAML()))
		h.failEachCommit(func() []string { return h.idsIn(strings.Join(server.Rows("out"), "\n") + "\n") })
	})
	t.Run("s3", func(t *testing.T) {
		h := newHarness(t)
		bucket := servertest.S3(t)
		h.logTo(fmt.Sprintf("{to: %q, %s}", bucket.URL("out"), bucket.YAML()))
		h.failEachCommit(func() (ids []string) {
			for _, name := range bucket.Names() {
				ids = append(ids, h.idsIn(bucket.Read(name))...)
			}
			return ids
		})
	})
	for _, kind := range []string{profiles.Postgres, profiles.MySQL} {
		t.Run(kind, func(t *testing.T) {
			h := newHarness(t)
			db := servertest.NewDatabase(t, kind)
			h.logTo(tableAt(db.URL.String()))
			h.failEachCommit(func() []string { return idsInTable(h, db) })
			db.Want("SELECT count(*) FROM weir_batches WHERE finished_at IS NULL", "0")
		})
	}
	t.Run("other cluster", func(t *testing.T) {
		h := newHarness(t)
		cluster := testkit.Connect(t)
		h.config.Queue = cluster.Prefix
		name, read := newTopic(h, cluster)
		t.Cleanup(func() {
			ctx := context.WithoutCancel(t.Context())
			topics, _ := cluster.Admin.ListTopics(ctx)
			for topic := range topics {
				if strings.HasPrefix(topic, "weir-progress."+cluster.Prefix) {
					_, _ = cluster.Admin.DeleteTopic(ctx, topic)
				}
			}
		})
		h.logTo("kafka://" + strings.Join(cluster.Brokers, ",") + "/" + name)
		h.failEachCommit(read)
	})
	t.Run("own cluster", func(t *testing.T) {
		base := testkit.OnKafka(t)
		log, err := kafka.Open(t.Context(), kafka.Config{
			Brokers: base.Cluster.Brokers, CacheInMemory: true, Logger: zap.NewNop(),
		})
		base.Must(err)
		h := onLog(base, log, base.Cluster.Prefix+".state")
		name, read := newTopic(h, h.Cluster)
		h.logTo("{to: 'kafka:///" + name + "', key: id}")
		h.failEachCommit(read)
	})
}

var failed = machine.Event{
	At: time.Date(2026, 3, 1, 12, 0, 0, 5000, time.UTC), Event: "done", Queue: "q", ID: "a", Key: "k", Handler: "h",
	Attempt: 2, Worker: "w", Seconds: 1.5, Error: "no,\x00\n", Result: json.RawMessage("{\"n\":\n 1.10}"),
}

func TestFormatsAndColumns(t *testing.T) {
	for settings, want := range map[string]string{
		"": `{"at":"2026-03-01T12:00:00.000005Z","event":"done","queue":"q","id":"a","key":"k","label":null,` +
			`"handler":"h","attempt":2,"worker":"w","seconds":1.5,"error":"no,\u0000\n","result":{"n":1.10}}` + "\n",
		"format: csv, columns: [id, label, result]": "id,label,result\na,,\"{\"\"n\"\":1.10}\"\n",
		"format: parquet": "PAR1",
	} {
		t.Run(settings, func(t *testing.T) {
			h := newHarness(t)
			h.logTo(`{to: out, name: "{field:at:%Y}/{workflow}-{partition}-{seq}", ` + settings + "}")
			h.open(1).commit(failed).stop()
			files := h.Glob("out/2026/q-success-001-000001.*")
			testkit.Equal(t, "the files", len(files), 1)
			got := h.Read(files[0])
			h.Assert(strings.HasPrefix(got, want), "got %q, want %q", got, want)
		})
	}
}

func TestATableTakesAnyError(t *testing.T) {
	h := newHarness(t)
	db := servertest.NewDatabase(t, profiles.Postgres)
	h.logTo(tableAt(db.URL.String()))
	h.open(0).commit(failed).stop()
	db.Want("SELECT extract(microseconds FROM at)::int, label, attempt + seconds, error, result::jsonb->>'n' FROM done",
		"5,NULL,3.5,no,\uFFFD\n,1.10")
}

func TestFilesWaitForTheAgeOfTheirFirstLine(t *testing.T) {
	h := newHarness(t)
	h.logTo("{to: out, max_file_age: 1h}")
	p := h.open(0)
	for range 50 {
		p.succeed(1)
		select {
		case call := <-p.Calls():
			h.Must(p.Serve(t.Context(), call))
		case <-time.After(time.Millisecond):
		}
	}
	p.crash()
	testkit.Equal(t, "the files that are early", len(h.Published("out")), 0)

	h.config.Now = func() time.Time { return time.Now().Add(time.Hour) }
	p = h.open(0)
	defer p.crash()
	p.serveUntil(func() bool { return p.Backlog() == nil })
	testkit.Equal(t, "the files", len(h.Published("out")), 1)
	h.Must(h.hasAll(h.idsInOut()))
}

func TestALongBacklogMakesOneFileOverSeveralCommits(t *testing.T) {
	h := newHarness(t)
	h.logTo("{to: out}")
	h.open(0).succeed(30_000).succeed(30_000).crash()
	h.Assert(h.crashAt(2, false), "it was all one commit")
	h.deliver()
	testkit.Equal(t, "the files", len(h.Published("out")), 1)
	h.Must(h.hasAll(h.idsInOut()))
	h.wantNoLeftovers()
}

func TestTroubleIsLoggedOnceAndEndsByItself(t *testing.T) {
	h := newHarness(t)
	db := servertest.NewDatabase(t, profiles.Postgres)
	proxy, address := db.Proxied()
	proxy.CutIf(func(int64) bool { return true })
	h.logTo(tableAt(address))
	partitions := []*partition{h.open(0), h.open(1)}
	for _, p := range partitions {
		defer p.crash()
		p.succeed(3).serveUntil(func() bool { return p.Backlog()[0].Trouble != "" })
		testkit.Equal(t, "the lines that wait", p.succeed(2).Backlog()[0].Lines, 5)
	}
	proxy.CutIf(nil)
	for _, p := range partitions {
		p.serveUntil(func() bool { return len(p.Backlog()) == 0 || p.Backlog()[0].Trouble == "" })
		h.Must(p.Finish(t.Context()))
	}
	h.Must(h.hasAll(idsInTable(h, db)))
	testkit.Equal(t, "the warnings", h.warnings.Len(), 1)
}

func TestLinesFollowAChangeOfDestination(t *testing.T) {
	for _, from := range []string{"blocked/done.log", "{to: blocked/out, format: csv}"} {
		for _, to := range []string{"out/done.log", "{to: out}"} {
			t.Run(from+" to "+to, func(t *testing.T) {
				h := newHarness(t)
				h.Write("blocked", "a file, where a folder should be")
				h.logTo(from)
				testkit.MustContain(t, h.open(0).succeed(3).stop()[0].Trouble, "not a directory")
				h.logTo("")
				left := h.open(0).succeed(0).stop()
				testkit.Equal(t, "the lines of a log that is taken out", left[0].Lines, 3)
				testkit.MustContain(t, left[0].Trouble, "no longer in the queue's settings")
				h.logTo(to)
				h.deliver()
				h.Must(h.hasAll(h.idsInOut()))
				h.wantNoLeftovers()
			})
		}
	}
}

func TestAnotherAddressOfTheSameTableDoublesNothing(t *testing.T) {
	h := newHarness(t)
	db := servertest.NewDatabase(t, profiles.Postgres)
	_, proxied := db.Proxied()
	h.logTo(tableAt(proxied))
	h.open(0).succeed(3).crash()
	h.crashAt(2, false)
	h.Must(h.hasAll(idsInTable(h, db)))
	h.logTo(tableAt(db.URL.String()))
	h.open(0).succeed(2).crash()
	h.deliver()
	h.Must(h.hasAll(idsInTable(h, db)))
}

func TestAFolderThatIsRemovedInMidBatchGetsItsFileAgain(t *testing.T) {
	h := newHarness(t)
	h.logTo("{to: out}")
	h.open(0).succeed(3).crash()
	h.crashAt(2, true)
	h.Must(os.RemoveAll(h.Path("out")))
	h.deliver()
	h.Must(h.hasAll(h.idsInOut()))
	testkit.Equal(t, "the warnings", h.warnings.FilterMessageSnippet("writing a file again").Len(), 1)
}

func TestLinesMoveWithTheirKeysToFewerPartitions(t *testing.T) {
	h := newHarness(t)
	h.logTo(`{to: out, name: "{partition}-{seq}"}`)
	h.open(0).succeed(2).crash()
	h.open(1).succeed(3).crash()
	h.crashAt(3, false) // after its file is out

	var txn txlog.Txn
	for _, c := range append(h.stored(0), h.stored(1)...) {
		testkit.Equal(t, "the new partition", joblog.Home(c.Key, 1), 0)
		txn.Put(c.Key, c.Value)
	}
	h.table = "moved"
	h.config.Partitions = 1
	h.Must(h.log.Create(t.Context(), 1, txlog.Topic{Name: h.table, Table: true}))
	owner, err := h.log.Own(t.Context(), h.table, 0)
	h.Must(err)
	h.Must(owner.Commit(t.Context(), &txn))
	owner.Close()

	h.deliver()
	h.Must(h.hasAll(h.idsInOut()))
	testkit.Equal(t, "the second file", filepath.Base(h.Published("out")[1]), "001-000001.jsonl")
}

func TestAQueueWithNoLogsStoresNothing(t *testing.T) {
	h := newHarness(t)
	h.open(0).succeed(3).stop()
	testkit.Equal(t, "the keys", len(h.stored(0)), 0)
}

func TestLinesFollowAChangeOfTable(t *testing.T) {
	for commit := int64(1); commit <= 2; commit++ {
		t.Run(fmt.Sprint("before commit ", commit), func(t *testing.T) {
			h := newHarness(t)
			db := servertest.NewDatabase(t, profiles.Postgres)
			h.logTo(strings.Replace(tableAt(db.URL.String()), "table: done", "table: old", 1))
			h.open(0).succeed(1).stop()
			h.open(0).succeed(3).crash()
			h.crashAt(commit, false)
			h.logTo(tableAt(db.URL.String()))
			h.open(0).succeed(2).crash()
			h.deliver()
			db.Want("SELECT id FROM old UNION SELECT id FROM done ORDER BY id", "0", "1", "2", "3", "4", "5")
		})
	}
}

func TestALineThatATableRefusesGoesToAnother(t *testing.T) {
	h := newHarness(t)
	db := servertest.NewDatabase(t, profiles.Postgres)
	h.logTo(strings.Replace(tableAt(db.URL.String()), "table: done", "table: old", 1))
	h.open(0).succeed(1).stop()
	db.Do("ALTER TABLE old ADD CHECK (id <> '2')")
	testkit.MustContain(t, h.open(0).succeed(3).stop()[0].Trouble, "refuses a row")
	h.logTo(tableAt(db.URL.String()))
	h.deliver()
	db.Want("SELECT id FROM done ORDER BY id", "1", "2", "3")
}
