package databases

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/servertest"
)

// collecting writes a workflow that copies the column n of some source to files.
func (s *site) collecting(keys string) {
	s.workflow("collect: {from: \"${DB}\", " + keys + "}\nforward: {to: out, columns: [n]}\n")
}

func TestARowThatChangesBackIsSeen(t *testing.T) {
	onEach(t, func(s *site) {
		s.db.Do(events)
		s.workflow(strings.Replace(fromEvents, "poll:", "changed: new, poll:", 1) + toTable +
			"steps: [{dedup: {fields: [id], conflicts: last}}]\n")
		s.addEvents(1, 3, 1)
		for _, amount := range []string{"0.02", "10", "0.02", "10", "0.02"} {
			s.db.Do("UPDATE events SET amount = " + amount + " WHERE id = 2")
			s.run(0)
			want, err := s.db.Lines("SELECT id, " + cents + " FROM events")
			s.Must(err)
			s.db.Want("SELECT id, "+cents+" FROM usage_lines", want...)
		}
	})
}

func TestKeysThatStartAgainAreNotTakenForOldRows(t *testing.T) {
	onEach(t, func(s *site) {
		s.db.Do("CREATE TABLE march (id int PRIMARY KEY, n int); INSERT INTO march VALUES (1, 1), (2, 2);" +
			"CREATE TABLE april (id int PRIMARY KEY, n int); INSERT INTO april VALUES (1, 1), (2, 2), (4, 3)")
		s.collecting("table: march")
		s.run(0)
		s.collecting("table: april")
		s.run(1, "`was: "+s.db.Kind+"://"+s.db.URL.Path+"/march`", "`epoch: 1`")
		s.collecting("table: april, epoch: 1")
		s.run(0)
		s.WantRows("out", "1", "2", "1", "2", "3")

		s.db.Do("TRUNCATE april; INSERT INTO april VALUES (1, 1), (2, 20), (3, 30), (4, 40), (5, 50)")
		s.run(3, "new rows wait too", "`epoch: 2`")
		s.run(3)
		s.collecting("table: april, epoch: 2")
		s.run(0)
		s.run(0)
		s.WantRows("out", "1", "2", "1", "2", "3", "1", "20", "30", "40", "50")
		s.collecting("table: april")
		s.run(1, "can only rise")
	})
}

func TestAKeyThatTwoRowsShareIsRefused(t *testing.T) {
	onEach(t, func(s *site) {
		s.db.Do("CREATE TABLE t (id int, k varchar(9), n int); INSERT INTO t VALUES (1, 'a', 5), (2, 'A', 5), (3, NULL, 5)")
		s.collecting("table: t, cursor: id, key: k")
		s.run(0)
		for _, key := range []string{"'a'", "NULL"} {
			s.db.Do("INSERT INTO t VALUES (4, " + key + ", 5)")
			s.run(1, "so that is no key")
			testkit.MustContain(s, s.command(1, "doctor"), "so that is no key")
			s.db.Do("DELETE FROM t WHERE id = 4")
		}
		s.WantRows("out", "5", "5", "5")
	})
}

func TestAKeyOfAnotherTypeCountsNothingAgain(t *testing.T) {
	onEach(t, func(s *site) {
		s.db.Do("CREATE TABLE t (day date, code char(9), n int, PRIMARY KEY (day, code));" +
			"INSERT INTO t VALUES ('2026-03-01', 'a', 1)")
		s.collecting("table: t")
		s.run(0)
		s.db.Do("ALTER TABLE t " + s.db.Pick("ALTER code TYPE", "MODIFY code") + " varchar(20)")
		s.run(0)
		s.db.Do("ALTER TABLE t " + s.db.Pick("ALTER day TYPE timestamp", "MODIFY day datetime"))
		s.run(1, "would be counted again")
		s.WantRows("out", "1")
	})
}

func TestATimeInThePrimaryKeyCanBeCorrected(t *testing.T) {
	onEach(t, func(s *site) {
		s.db.Do("CREATE TABLE t (id serial, day date, n int, PRIMARY KEY (id, day));" +
			"INSERT INTO t (day, n) VALUES ('2026-03-01', 1)")
		s.collecting("table: t")
		s.run(0)
		s.db.Do("UPDATE t SET day = '2026-03-02'")
		s.run(0)
		s.WantRows("out", "1")
	})
}

func TestARowThatIsDeletedMakesNoOtherOfItsTimeCountAgain(t *testing.T) {
	onEach(t, func(s *site) {
		s.db.Do("CREATE TABLE t (day date, n int); INSERT INTO t SELECT '2026-03-01', seq FROM " +
			series(5))
		s.collecting("table: t, cursor: day")
		s.run(1, "would count again", "`key: none`")
		s.collecting("table: t, cursor: day, key: none, changed: new")
		s.run(0)
		s.db.Do("DELETE FROM t WHERE n < 5")
		s.run(0)
		s.WantRows("out", "1", "2", "3", "4", "5")
	})
}

func TestACursorThatDoesNotRiseIsNotTrusted(t *testing.T) {
	onEach(t, func(s *site) {
		s.db.Do("CREATE TABLE t (id varchar(9) PRIMARY KEY, n int); INSERT INTO t VALUES ('z', 1)")
		s.collecting("table: t, remember: 1d")
		s.run(1, "would lose new rows")
		s.collecting("table: t")
		s.run(0)
		s.RemoveAll(".weir")
		s.db.Do("INSERT INTO t VALUES ('a', 2)")
		s.command(0, "adopt")
		s.run(1, "need not rise")
	})
}

// With so little memory, the keys are read from the state for each page.
func TestRandomChangesAreEachCollectedOnce(t *testing.T) {
	onEach(t, func(s *site) {
		const rows = 60_000
		s.db.Do("CREATE TABLE t (id int PRIMARY KEY, tick int, n int); INSERT INTO t SELECT 2 * seq, seq / 40, seq FROM " +
			series(rows))
		for name, key := range map[string]string{"keyed": "id", "tied": "none"} {
			s.Write(name+".yaml", "name: "+name+"\nforward: {to: "+name+"}\n"+
				"collect: {from: \"${DB}\", table: t, cursor: tick, key: "+key+", changed: new, fields: {n: int}}\n"+
				"steps: [{aggregate: {values: {count: count(), n: sum(n)}}}]\n")
		}
		random, want := rand.New(rand.NewPCG(1, 2)), []string{fmt.Sprint(rows, ",", rows*(rows+1)/2)}
		for round := 1; round <= 4; round++ {
			for _, name := range []string{"keyed", "tied"} {
				s.Weir("run", name+".yaml", "--memory", "100kB")
				s.WantRows(name, want...)
			}
			// Each round has ids and values of its own.
			mark, some := round*rows, func() int { return 2 * (4*random.IntN(rows/4-50) + round) }
			gone, changed, late := some(), some(), some()+1
			s.db.Do(fmt.Sprintf("DELETE FROM t WHERE id BETWEEN %d AND %[1]d + 50 AND id <> %d;"+
				"UPDATE t SET n = %d WHERE id = %[2]d; INSERT INTO t VALUES (%[4]d, %[5]d, %[3]d + 1)",
				gone, changed, mark+1, late, late/80))
			want = append(want, fmt.Sprint("2,", 2*mark+3))
		}
	})
}

func TestOneEditIsNotTakenForARefill(t *testing.T) {
	onEach(t, func(s *site) {
		s.db.Do("CREATE TABLE t (id int PRIMARY KEY, version int, n int); INSERT INTO t VALUES (1, 1, 1), (2, 2, 2), (3, 3, 3)")
		s.collecting("table: t, cursor: version, remember: 1ms")
		s.run(0)
		s.run(0) // after which the rows are no longer read again
		s.db.Do("UPDATE t SET version = 4, n = 10 WHERE id = 1; INSERT INTO t VALUES (4, 5, 4)")
		s.run(3, "are held")
		s.WantRows("out", "1", "2", "3", "4")
	})
}

func TestRowsThatWaitWithChangesCountOnceThoseAreSettled(t *testing.T) {
	onEach(t, func(s *site) {
		s.db.Do("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1)")
		s.collecting("table: t")
		s.run(0)
		s.db.Do("UPDATE t SET n = 10; INSERT INTO t VALUES (2, 2)")
		s.run(3, "new rows wait too")
		s.WantRows("out", "1")
		s.collecting("table: t, changed: ignore")
		s.run(0)
		s.WantRows("out", "1", "2")
	})
}

func TestAColumnThatIsReadLaterIsWatchedToo(t *testing.T) {
	onEach(t, func(s *site) {
		s.db.Do("CREATE TABLE t (id int PRIMARY KEY, n int, fee int); INSERT INTO t VALUES (1, 1, 1)")
		s.collecting("table: t")
		s.run(0)
		s.collecting("table: t, fields: {fee: int}")
		s.run(0)
		s.db.Do("UPDATE t SET fee = 9")
		s.run(3, "are held")
	})
}

func TestAPrimaryKeyDoesNotVouchForInheritedRows(t *testing.T) {
	s := newSite(testkit.Embedded(t), servertest.NewDatabase(t, "postgres"))
	s.db.Do("CREATE TABLE t (id int PRIMARY KEY, n int); CREATE TABLE heir () INHERITS (t);" +
		"INSERT INTO t VALUES (1, 1); INSERT INTO heir VALUES (1, 2)")
	s.collecting("table: t")
	s.run(1, "so that is no key")
}
