package databases

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"example.com/weir/internal/base/retry"
	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/rig"
	"example.com/weir/internal/testkit/servertest"
)

const priced = "collect: {from: in, fields: {n: int}}\n" + `steps:
  - lookup: {file: prices.csv, match: {item: item}, fields: {price: decimal}}
  - map: {amount: n * price}
`

func TestACorrectionChangesJustItsRowsInPlace(t *testing.T) {
	onAll(t, func(s *site) {
		// One table is made by Weir. The other has no key, ignores letter case in MySQL, and has another's row.
		s.db.Do("CREATE TABLE plain (item varchar(9), n int, amount decimal(9,2), mark int DEFAULT 7); " +
			"INSERT INTO plain VALUES ('TEA', 2, 2, 1)")
		s.workflow(priced + `  - route: {to: "${DB}", table: plain, columns: [item, n, amount], copy: true}
forward: {to: "${DB}", table: usage_lines, columns: [item, n, amount]}
`)
		s.Write("prices.csv", "item,price\ntea,1\njam,2.5\n")
		s.Write("in/a.csv", "item,n\ntea,2\ntea,2\njam,\njam,1\n")
		s.run(0)
		s.Write("in/b.csv", "item,n\ntea,2\njam,\n")
		s.run(0)
		want := func(rows ...string) {
			s.Helper()
			s.db.Want("SELECT item, n, "+cents+" FROM usage_lines", rows...)
			s.db.Want("SELECT item, n, "+cents+" FROM plain WHERE mark = 7", rows...)
			s.db.Want("SELECT item FROM plain WHERE mark = 1", "TEA")
		}
		s.command(0, "back-out", "in/b.csv", "--dry-run")
		want("tea,2,200", "tea,2,200", "tea,2,200", "jam,NULL,NULL", "jam,NULL,NULL", "jam,1,250")
		s.command(0, "back-out", "in/b.csv")
		want("tea,2,200", "tea,2,200", "jam,NULL,NULL", "jam,1,250")

		s.Write("prices.csv", "item,price\ntea,1.25\njam,2.5\n")
		s.command(0, "rerun")
		want("tea,2,250", "tea,2,250", "jam,NULL,NULL", "jam,1,250")
		s.db.Want(wholeRows, "4")
	})
}

// A reader who looks all the while sees the old total or the new, and never a part of the change.
func TestACorrectionIsOneTransactionThroughKills(t *testing.T) {
	onEach(t, func(s *site) {
		s.workflow(fromFiles + "steps: [{map: {amount: amount * 1}}]\n" + toTable)
		s.Write("in/a.csv", records(1, 5000))
		s.run(0)
		s.workflow(fromFiles + "steps: [{map: {amount: amount * 2}}]\n" + toTable)

		const before, after = "5000,12502500", "5000,25005000"
		total := strings.Replace(wholeRows, "COUNT(*)", "COUNT(*), SUM("+cents+")", 1)
		stop := s.Go(func(ctx context.Context) error {
			for retry.Sleep(ctx, 5*time.Millisecond) == nil {
				seen, err := s.db.Lines(total)
				if err != nil || (seen[0] != before && seen[0] != after) {
					return fmt.Errorf("a reader saw %v, %w", seen, err)
				}
			}
			return nil
		})
		s.KillUntilDone(func() *rig.Process { return s.Start("weir", "rerun", file) }, 0)
		s.run(0)
		stop()
		s.db.Want(total, after)
		s.db.Want("SELECT COUNT(*) FROM usage_lines", "5000")
	})
}

func TestARowThatACorrectionAddsCanBeRefused(t *testing.T) {
	onEach(t, func(s *site) {
		s.db.Do("CREATE TABLE usage_lines (item varchar(9) PRIMARY KEY, amount decimal(9,2) CHECK (amount < 100))")
		s.workflow(priced + "forward: {to: \"${DB}\", table: usage_lines, columns: [item, amount]}\n")
		s.Write("prices.csv", "item,price\ntea,1\njam,1\noil,1\n")
		s.Write("in/a.csv", "item,n\ntea,10\njam,60\noil,150\n")
		s.run(3)

		s.Write("prices.csv", "item,price\ntea,2\njam,2\noil,0.5\n")
		s.Wait(s.Start("weir", "rerun", file))
		s.db.Want("SELECT * FROM usage_lines", "tea,20.00", "oil,75.00")
		open := s.openRejects()
		testkit.Equal(s, "open rejects", len(open), 1)
		testkit.Equal(s, "the reject", open[0].Raw, `{"item":"jam","amount":120}`)
		testkit.MustContain(s, s.command(0, "rerun"), "nothing")

		s.command(0, "rejects correct", open[0].ID, `{"item":"jam","amount":99}`)
		s.command(0, "rejects replay", "--all")
		s.Write("prices.csv", "item,price\ntea,3\njam,2\noil,0.5\n")
		s.command(0, "rerun")
		s.db.Want("SELECT * FROM usage_lines", "tea,30.00", "jam,99.00", "oil,75.00")
		s.command(0, "back-out", "in/a.csv")
		s.db.Want("SELECT * FROM usage_lines")
	})
}

func TestACorrectionIsRefusedIfItsRowsHaveGone(t *testing.T) {
	onEach(t, func(s *site) {
		s.workflow(fromFiles + toTable)
		s.Write("in/a.csv", records(1, 3))
		s.run(0)
		s.db.Do("DELETE FROM usage_lines WHERE id = 2")
		testkit.MustContain(s, s.command(2, "back-out", "in/a.csv"), "lacks 1 of the 3 rows", "corrections: signed")
		s.db.Want("SELECT id FROM usage_lines", "1", "3")

		s.db.Do("ALTER TABLE usage_lines ADD sign int NOT NULL DEFAULT 1")
		s.workflow(fromFiles + "forward: {to: \"${DB}\", table: usage_lines, corrections: signed}\n")
		s.Write("in/b.csv", records(4, 4))
		s.run(0)
		s.command(0, "back-out", "in/a.csv")
		s.db.Want("SELECT id, sign FROM usage_lines", "1,1", "3,1", "4,1", "1,-1", "2,-1", "3,-1")
	})
}

func TestACorrectionFollowsAnEditOfTheColumns(t *testing.T) {
	onEach(t, func(s *site) {
		s.workflow(fromFiles + toTable)
		s.Write("in/a.csv", records(1, 2))
		s.run(0)
		s.db.Do("ALTER TABLE usage_lines DROP customer, ADD tax int NOT NULL DEFAULT 0")
		s.workflow(fromFiles + "steps: [{map: {tax: id * 10}}]\n" +
			"forward: {to: \"${DB}\", table: usage_lines, columns: [id, amount, tax]}\n")
		s.command(0, "rerun")
		s.db.Want("SELECT id, "+cents+", tax FROM usage_lines", "1,1,10", "2,2,20")
	})
}

func TestACorrectionLosesNothingThatOthersHaveAdded(t *testing.T) {
	onEach(t, func(s *site) {
		s.db.Do(`CREATE TABLE usage_lines (line serial PRIMARY KEY, id int UNIQUE, customer text, amount decimal(9,2),
				made timestamp DEFAULT CURRENT_TIMESTAMP, invoice int, fee decimal(9,2) DEFAULT 0, state varchar(9) DEFAULT 'new');
			CREATE TABLE notes (id int, FOREIGN KEY (id) REFERENCES usage_lines (id) ON DELETE CASCADE)`)
		s.workflow(fromFiles + toTable)
		s.Write("in/a.csv", records(1, 2))
		s.Write("in/b.csv", records(3, 4))
		s.run(0)
		for _, c := range [][3]string{
			{"UPDATE usage_lines SET invoice = 7 WHERE id = 2", `a value in "invoice"`, "UPDATE usage_lines SET invoice = NULL"},
			{"UPDATE usage_lines SET state = 'sent' WHERE id = 2", `a value in "state"`, "UPDATE usage_lines SET state = 'new'"},
			{"INSERT INTO notes VALUES (2)", "rows in notes", "DELETE FROM usage_lines WHERE false"},
		} {
			s.db.Do(c[0])
			testkit.MustContain(s, s.command(2, "back-out", "in/a.csv"), "1 of the 2 rows", c[1])
			s.db.Do(c[2])
		}
		s.command(0, "back-out", "in/b.csv")
		s.Must(s.hasEachOnce(2))
		s.db.Want("SELECT id FROM notes", "2")

		s.workflow(fromFiles + "forward: {to: \"${DB}\", table: usage_lines, corrections: overwrite}\n")
		s.command(0, "back-out", "in/a.csv")
		s.db.Want("SELECT id FROM usage_lines")
	})
}

func TestACorrectionSeesMarksInArraysAndKeysToPartitions(t *testing.T) {
	s := newSite(testkit.Embedded(t), servertest.NewDatabase(t, "postgres"))
	s.db.Do(`CREATE TABLE usage_lines (id int PRIMARY KEY, customer text, amount numeric, made timestamptz DEFAULT now(),
			tags text[] DEFAULT ARRAY[]::text[], fee numeric(9,2) DEFAULT 1 + 1) PARTITION BY RANGE (id);
		CREATE TABLE part PARTITION OF usage_lines DEFAULT;
		CREATE TABLE notes (id int REFERENCES part ON DELETE CASCADE)`)
	s.workflow(fromFiles + toTable)
	s.Write("in/a.csv", records(1, 3))
	s.run(0)
	s.db.Do("UPDATE usage_lines SET tags = '{billed}' WHERE id = 1; INSERT INTO notes VALUES (2)")
	testkit.MustContain(s, s.command(2, "back-out", "in/a.csv"), "2 of the 3 rows", `"tags"`, "rows in notes")
}
