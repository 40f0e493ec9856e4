package databases

import (
	"flag"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"example.com/weir/internal/storage/txlog/embedded"
	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/servertest"
)

var record = flag.String("record", "", "add a fixture of today's formats to testdata, such as formats-3")

// A backup that a release made knows the rows that it had collected, with a key and without.
// A fixture's name has that of the database that it was made with.
func TestStoredKeysAreKnown(t *testing.T) {
	backups, _ := filepath.Glob("testdata/formats-*.zip")
	s := newSite(testkit.Embedded(t), servertest.NewDatabase(t, "postgres"))
	s.db.Do("CREATE TABLE t (id int PRIMARY KEY, at timestamptz, n numeric);" +
		"INSERT INTO t VALUES (1, '2026-03-01', 1.50), (3, '2026-03-01', 3)")
	runBoth := func(was string, want ...string) {
		for name, keys := range map[string]string{"keyed": "cursor: id", "tied": "cursor: at, key: none"} {
			s.Write(name+".yaml", "name: "+name+"\nforward: {to: "+name+", columns: [n]}\n"+
				"collect: {from: \"${DB}\", table: t, was: '"+was+"', "+keys+"}\n")
			s.Weir("run", name+".yaml")
			s.WantRows(name, want...)
		}
	}
	if *record != "" {
		runBoth("none", "1.50", "3")
		path, _ := filepath.Abs("testdata/" + *record + "." + s.db.URL.Path[1:] + ".zip")
		s.Weir("backup", "keyed.yaml", path)
		return
	}
	s.Assert(len(backups) > 0, "there is no fixture")
	s.db.Do("INSERT INTO t VALUES (2, '2026-03-01', 2)")
	for _, backup := range backups {
		path, _ := filepath.Abs(backup)
		for _, folder := range []string{".weir", "keyed", "tied"} {
			s.RemoveAll(folder)
		}
		s.Write("keyed.yaml", "name: keyed\ncollect: {from: in}\nforward: {to: keyed}\n")
		s.Weir("restore", "keyed.yaml", path)
		runBoth("postgres:///"+strings.Split(backup, ".")[1]+"/t", "2")
	}
}

func TestTheStateMovesToKafka(t *testing.T) {
	testkit.Brokers(t)
	onEach(t, func(s *site) {
		s.db.Do(events)
		s.workflow(fromEvents + toTable)
		s.addEvents(1, 5, 2)
		s.run(0)
		s.Harness = s.WithKafka()
		s.command(0, "rescale", "2", "--from-embedded")
		s.addEvents(2, 6, 2)
		s.run(0)
		s.Must(s.hasEachOnce(6))
		s.command(0, "back-out", s.eventsName()+"/000001-through-5.csv")
		s.run(0)
		s.db.Want("SELECT id FROM usage_lines", "2", "4", "6")
	})
}

func TestARestoreSaysHowToWithdrawLaterBatches(t *testing.T) {
	onEach(t, func(s *site) {
		s.db.Do(events)
		s.workflow(fromEvents + toTable)
		s.addEvents(1, 2, 1)
		s.run(0)
		s.command(0, "backup", "old.zip")
		s.addEvents(3, 4, 1)
		s.run(0)
		s.RemoveAll(".weir")
		testkit.MustContain(s, s.command(0, "restore", "old.zip"), "batch 2", "the batch's rows in", "weir_progress")
		s.run(1, "older than its output")
		s.db.Do("DELETE FROM usage_lines WHERE weir_batch_id IN (SELECT id FROM weir_batches WHERE batch = 2);" +
			"DELETE FROM weir_batches WHERE batch = 2; DELETE FROM weir_progress")
		s.run(0)
		s.Must(s.hasEachOnce(4))
	})
}

func TestWorkflowsThatShareATableCorrectTheirOwnRows(t *testing.T) {
	onEach(t, func(s *site) {
		s.workflow(fromFiles + toTable)
		s.Write("other.yaml", "name: other\n"+strings.Replace(fromFiles, "from: in", "from: other", 1)+toTable)
		s.Write("in/a.csv", records(1, 2))
		s.Write("other/b.csv", records(1, 3))
		s.run(0)
		s.Weir("run", "other.yaml")
		s.command(0, "back-out", "in/a.csv")
		s.Must(s.hasEachOnce(3))
		s.db.Want(wholeRows+" AND workflow = 'other'", "3")
	})
}

func TestTheRowsOfABatchGoWithItsHistory(t *testing.T) {
	s := newSite(testkit.Embedded(t), servertest.NewDatabase(t, "postgres"))
	s.db.Do(events)
	shelved := func() (pieces int) {
		log, err := embedded.Open(vfs.Default, s.Path(".weir/embedded"), embedded.Memory{StoreBytes: 8 << 20})
		s.Must(err)
		defer func() { s.Must(log.Close()) }()
		topics, err := log.Topics(t.Context(), "")
		s.Must(err)
		for name, partitions := range topics {
			for partition := 0; strings.HasSuffix(name, ".history") && partition < partitions; partition++ {
				view, err := log.View(t.Context(), name, partition)
				s.Must(err)
				s.Must(view.Scan(make([]byte, 8), func(_, _ []byte) error { pieces++; return nil }))
				view.Close()
			}
		}
		return pieces
	}
	for id, keep := range []string{"90d", "90d", "0s"} {
		s.workflow(fromEvents + toFiles + "audit: {keep: " + keep + "}\n")
		s.addEvents(id, id, 1)
		s.run(0)
		testkit.Equal(s, "pieces of text", shelved(), []int{1, 2, 0}[id])
	}
}
