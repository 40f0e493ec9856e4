package databases

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"example.com/weir/internal/testkit"
)

const (
	events     = "CREATE TABLE events (id bigint PRIMARY KEY, customer varchar(20), amount decimal(12,2), seen int)"
	fromEvents = "collect: {from: \"${DB}\", table: events, cursor: id, poll: 0s, fields: {id: int, amount: decimal}}\n"
	toFiles    = "forward: {to: out, columns: [id, amount]}\n"
)

func (s *site) eventsName() string { return s.db.Kind + "://" + s.db.URL.Path + "/events" }

// addEvents adds the rows that records has, for every step-th id.
func (s *site) addEvents(first, last, step int) {
	s.Helper()
	var rows []string
	for id := first; id <= last; id += step {
		rows = append(rows, fmt.Sprintf("(%d, 'customer-%d', %d.%02d, 0)", id, id%7, id/100, id%100))
	}
	s.db.Do("INSERT INTO events VALUES " + strings.Join(rows, ","))
}

func TestRowsThatCommitOutOfOrderCountOnce(t *testing.T) {
	onAll(t, func(s *site) {
		s.db.Do(events)
		s.workflow(fromEvents + toFiles)
		slow, err := s.db.Begin()
		s.Must(err)
		_, err = slow.Exec("INSERT INTO events VALUES (2, 'ann', 0.02, 0)")
		s.Must(err)
		s.addEvents(3, 5, 2)
		s.run(0)
		s.WantRows("out", "3,0.03", "5,0.05")

		s.Must(slow.Commit())
		s.addEvents(1, 6, 5) // one of which began later, below all others
		s.run(0)
		s.WantRows("out", "1,0.01", "2,0.02", "3,0.03", "5,0.05", "6,0.06")

		// One comes as another goes, and a column that the workflow does not read changes.
		s.db.Do("DELETE FROM events WHERE id = 3; UPDATE events SET seen = 1; " +
			"ALTER TABLE events " + s.db.Pick("ALTER amount TYPE", "MODIFY amount") + " decimal(14,3)")
		s.addEvents(4, 4, 1)
		s.run(0)
		s.run(0)
		s.WantRows("out", "1,0.01", "2,0.02", "3,0.03", "4,0.040", "5,0.05", "6,0.06")
	})
}

func TestALateRowIsFoundInALargeTable(t *testing.T) {
	onEach(t, func(s *site) {
		s.db.Do(events + "; INSERT INTO events SELECT 2 * seq, 'ann', 1, 0 FROM " +
			series(260000))
		s.workflow(fromEvents + "steps: [{aggregate: {by: [customer], values: {n: count()}}}]\nforward: {to: out}\n")
		s.run(0)
		s.db.Do("INSERT INTO events VALUES (350001, 'bob', 1, 0)") // in a range whose turn it is not
		s.run(0)
		s.WantRows("out", "ann,260000", "bob,1")
	})
}

func TestRowsWithNoKeyThatShareATimeCountOnce(t *testing.T) {
	onEach(t, func(s *site) {
		s.db.Do("CREATE TABLE calls (at " + s.db.Pick("timestamptz", "timestamp NULL") + ", caller text, n int)")
		s.workflow("collect:\n  from: ${DB}\n  query: \"SELECT * FROM calls WHERE caller <> '?' -- all\"\n  cursor: at\n  key: none\n" +
			"  fields: {at: {type: timestamp, zone: Asia/Tokyo}}\nforward: {to: out}\n")
		add := func(rows string) {
			s.db.Do("INSERT INTO calls VALUES " + strings.ReplaceAll(rows, "@", "'2026-03-01 10:0"))
		}
		add("(@5:00', 'bob', 1), (@5:00', 'bob', 1), (NULL, 'dee', 9)")
		s.run(0, "some rows wait")
		add("(@5:00', 'ann', 2), (@5:00', 'bob', 1), (@1:00', 'cy', 3)")
		s.db.Do("UPDATE calls SET at = '2026-03-01 10:00:00' WHERE at IS NULL")
		s.run(0)
		s.run(0)
		bob := "2026-03-01T10:05:00Z,bob,1"
		s.WantRows("out", bob, bob, bob, "2026-03-01T10:05:00Z,ann,2", "2026-03-01T10:01:00Z,cy,3",
			"2026-03-01T10:00:00Z,dee,9")
	})
}

func TestARowThatHasChangedIsHeld(t *testing.T) {
	onEach(t, func(s *site) {
		s.db.Do(events)
		s.workflow(fromEvents + toTable)
		s.addEvents(1, 3, 1)
		s.run(0)
		s.db.Do("UPDATE events SET amount = 5 WHERE id = 2")
		s.addEvents(4, 4, 1)
		s.run(3, "1 of the rows that were collected have other values now")
		s.Must(s.hasEachOnce(4))
		s.command(0, "rejects write-off", "--file", s.eventsName()+"/000002-changed-through-3.csv")
		s.run(0)

		s.db.Do("UPDATE events SET amount = 6 WHERE id = 2")
		s.workflow(strings.Replace(fromEvents, "poll:", "changed: ignore, poll:", 1) + toTable)
		s.run(0)
		s.Must(s.hasEachOnce(4))
	})
}

func TestARowThatHasChangedCanCorrectItsFigure(t *testing.T) {
	onEach(t, func(s *site) {
		s.db.Do(events)
		s.workflow(strings.Replace(fromEvents, "cursor: id", "cursor: seen, changed: new", 1) + toTable +
			"steps: [{dedup: {fields: [id], conflicts: last}}, {aggregate: {values: {amount: sum(amount)}}}]\n")
		s.addEvents(1, 3, 1)
		s.run(0)
		s.db.Do("UPDATE events SET amount = 5, seen = 1 WHERE id = 2; UPDATE events SET seen = 2 WHERE id = 3")
		s.run(0)
		s.db.Want("SELECT SUM("+cents+") FROM usage_lines", "504")

		// History has the rows, whatever has become of the table.
		s.db.Do("DROP TABLE events")
		testkit.MustContain(s, s.command(0, "find", "id=2"), "2,customer-2,5.00,1")
	})
}

func TestTheSourceOutlastsEditsARescaleAndALostState(t *testing.T) {
	onEach(t, func(s *site) {
		s.db.Do(events)
		s.workflow(fromEvents + toTable)
		s.addEvents(1, 3, 1)
		s.run(0)
		s.command(0, "rescale", "2")
		asQuery := strings.Replace(fromEvents, "table: events", "query: SELECT * FROM events, was: "+s.eventsName(), 1)
		s.workflow(asQuery + toTable)
		s.addEvents(4, 5, 1)
		s.run(0)
		s.Must(s.hasEachOnce(5))

		s.workflow(strings.Replace(asQuery, "cursor: id", "key: [customer, id], cursor: id", 1) + toTable)
		s.addEvents(6, 6, 1)
		refused := s.start()
		s.Ends(refused, 1, "would be counted again")
		s.Ends(s.start(strings.Fields(regexp.MustCompile(`--give-up [^,]+`).FindString(refused.Stderr.String()))...), 0)
		s.Must(s.hasEachOnce(6))

		s.RemoveAll(".weir")
		s.addEvents(7, 8, 1)
		s.run(1, "has published before")
		s.command(0, "adopt")
		s.run(0)
		s.run(0)
		s.Must(s.hasEachOnce(8))
	})
}

func TestASourceThatCannotBeReadSaysWhy(t *testing.T) {
	onEach(t, func(s *site) {
		s.db.Do(events + "; CREATE TABLE bare (n int, f double precision)")
		for source, cause := range map[string]string{
			"table: missing":                       "there is no table missing",
			"table: bare":                          "has no primary key",
			"table: bare, cursor: f":               "cannot be collect.cursor",
			"table: events, cursor: idd":           `the nearest is "id"`,
			"table: events, fields: {total: int}":  `no column "total"`,
			"query: DELETE FROM events, cursor: n": "syntax",
		} {
			s.workflow("collect: {from: \"${DB}\", " + source + "}\nforward: {to: out}\n")
			s.run(1, cause)
			testkit.MustContain(s, s.command(1, "doctor"), cause)
		}
	})
}

func TestALookupIsReadWhenItsBatchBeginsAndKeptWithIt(t *testing.T) {
	onAll(t, func(s *site) {
		s.db.Do("CREATE TABLE prices (item varchar(9), price decimal(9,4), up_to int); " +
			"INSERT INTO prices VALUES ('tea', 0.5, NULL), ('tea', 1, 10), ('Total', 2, NULL)")
		s.workflow(`collect: {from: in, fields: {n: int}}
steps:
  - lookup:
      from: ${DB}
      query: SELECT item, price FROM prices WHERE up_to IS NULL;
      match: {item: item}
      fields: {price: decimal}
  - aggregate: {by: [item], values: {n: sum(n), flat: sum(n * price)}}
  - tiers: {quantity: n, from: "${DB}", table: prices, match: {item: item}}
  - map: {flat: 'round(flat, 1)', amount: 'round(amount, 1)'}
forward: {to: out}
`)
		s.Write("in/a.csv", "n,item\n14,tea\n1,Total\n")
		s.Write("in/b.csv", "n,item\n2,tea\n")
		s.run(0)
		s.WantRows("out", "tea,16,8.0,13.0", "Total,1,2.0,2.0")

		s.db.Do("UPDATE prices SET price = price * 10")
		s.command(0, "back-out", "in/b.csv")
		testkit.MustContain(s, s.command(0, "export"), "tea,14,7.0,12.0")
		s.command(0, "rerun")
		testkit.MustContain(s, s.command(0, "export"), "tea,14,70.0,120.0")
	})
}

func TestACaseReadsNoDatabase(t *testing.T) {
	h := testkit.Embedded(t)
	const nowhere = "postgres://weir@/billing?host=/nowhere"
	h.Write(file, strings.ReplaceAll(`name: usage
collect: {from: "@", table: events}
steps: [{lookup: {from: "@", table: prices, match: {item: item}, fields: {price: decimal}}}]
forward: {to: "@", table: usage_lines}
`, "@", nowhere))
	h.Write("tests/one/a.csv", "item,n\ntea,2\n")
	h.Write("tests/one/prices.csv", "item,price\ntea,1.5\n")
	h.Write("tests/one/case.yaml", "batches: [{input: a.csv}]\n")
	h.Ends(h.Start("weir", "test", file), 2, "references: {prices: rows.csv}")
	h.Write("tests/one/case.yaml", "batches: [{input: a.csv, references: {prices: prices.csv}}]\n")
	h.Weir("test", file, "--update")
	testkit.MustContain(h, h.Read("tests/one/expected.txt"), "## usage_lines\nitem,n,price\ntea,2,1.5\n")
}
