package databases

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/rig"
)

func TestAMissingTableIsMadeAndHoldsEveryValueExactly(t *testing.T) {
	onEach(t, func(s *site) {
		s.workflow("collect: {from: in, fields: {n: int, d: decimal, f: float, b: bool, at: timestamp}}\n" + toTable)
		const big = "-99999999999999999999999999999999999999.9999999999999999999"
		s.Write("in/a.csv", "n,d,f,b,at,note\n"+
			"9223372036854775807,"+big+",0.1,true,2026-10-25T02:30:00.123456+02:00,\"a\\b\t\"\"c\"\"\r\n\\N 😀 \"\n"+
			"-9223372036854775808,0.0000000000000000001,1.7976931348623157e308,false,1000-01-01,\\.\n"+
			"3,,,,,\n"+
			"4,,,,2026-01-01T00:00:00.123456789Z,too fine\n")
		testkit.MustContain(s, s.run(3), "rows rejected")

		at := s.db.Pick("to_char(at, 'YYYY-MM-DD HH24:MI:SS.US')", "at")
		s.db.Want("SELECT n, d, f, CASE WHEN b THEN 1 WHEN NOT b THEN 0 END, "+at+", note FROM usage_lines",
			"9223372036854775807,"+big+",0.1,1,2026-10-25 00:30:00.123456,a\\b\t\"c\"\r\n\\N 😀 ",
			"-9223372036854775808,0.0000000000000000001,1.7976931348623157e+308,0,1000-01-01 00:00:00.000000,\\.",
			"3,NULL,NULL,NULL,NULL,NULL")
		testkit.MustContain(s, s.openRejects()[0].Reason, "cannot hold 2026-01-01T00:00:00.123456789Z exactly")
		s.db.Want(wholeRows, "3")

		manifests, err := s.db.Lines("SELECT manifest FROM weir_batches")
		s.Must(err)
		var manifest struct{ Read, Written int }
		s.Must(json.Unmarshal([]byte(manifests[0]), &manifest))
		testkit.Equal(s, "the manifest", manifest, struct{ Read, Written int }{4, 3})
	})
}

func TestNamesAndValuesStayText(t *testing.T) {
	onEach(t, func(s *site) {
		const table, column = "a\"b`c; DROP TABLE kept; -- ?$1", "x\"); DROP TABLE kept; `?"
		s.db.Do("CREATE TABLE kept (n int)")
		s.workflow(fmt.Sprintf("collect: {from: in, fields: {id: int}}\nforward: {to: \"${DB}\", table: %q}\n", table))
		header := "id,\"" + strings.ReplaceAll(column, `"`, `""`) + "\"\n"
		s.Write("in/a.csv", header+"1,'); DROP TABLE kept; --\n")
		s.Write("in/b.csv", header+"2,\\' OR 1=1\n")
		s.run(0)
		s.command(0, "back-out", "in/b.csv")

		mark := s.db.Pick(`"`, "`")
		quote := func(name string) string { return mark + strings.ReplaceAll(name, mark, mark+mark) + mark }
		s.Write("read.yaml", fmt.Sprintf("name: read\ncollect: {from: \"${DB}\", table: %q, cursor: %q, key: id}\n", table, column)+
			"forward: {to: out, columns: [id]}\n")
		s.Weir("run", "read.yaml")
		s.Weir("run", "read.yaml")
		s.WantRows("out", "1")
		s.db.Want("SELECT id, "+quote(column)+" FROM "+quote(table), "1,'); DROP TABLE kept; --")
		s.db.Want("SELECT COUNT(*) FROM kept", "0")
	})
}

func TestATableThatDoesNotFitIsFoundBeforeTheBatch(t *testing.T) {
	onEach(t, func(s *site) {
		s.workflow(fromFiles + toTable)
		s.Write("in/a.csv", records(1, 3))
		testkit.MustContain(s, s.command(0, "doctor"), "is not there yet, and can be made")
		s.db.Want("SELECT COUNT(*) FROM information_schema.tables WHERE table_schema = "+
			s.db.Pick("'public'", "DATABASE()"), "0")

		for _, misfit := range [][2]string{
			{"(id int, customer text)", `no column "amount"`},
			{"(id int, customer text, amount double precision)", "cannot hold a decimal exactly"},
			{"(id date, customer text, amount decimal(9,2))", "cannot hold an int exactly"},
			{"(id int, customer text, amount decimal(9,2) GENERATED ALWAYS AS (id * 2) STORED)", "works out"},
			{"(id int, customer text, amount decimal(9,2))" + s.db.Pick("; ALTER TABLE usage_lines SET UNLOGGED",
				" ENGINE=MyISAM"), s.db.Pick("unlogged", "no transactions")},
		} {
			s.db.Do("DROP TABLE IF EXISTS usage_lines; CREATE TABLE usage_lines " + misfit[0])
			testkit.MustContain(s, s.command(1, "doctor"), misfit[1])
			s.run(1, "the table does not fit", misfit[1])
		}
		// These show only in the input.
		s.db.Do("DROP TABLE usage_lines; CREATE TABLE usage_lines (id int, amount decimal(9,2), region text NOT NULL)")
		s.run(1, `no column "customer"`, `"region" takes no null`)

		s.db.Do("DROP TABLE usage_lines; CREATE TABLE usage_lines " +
			"(AMOUNT decimal(9,2), customer varchar(20), id int, region varchar(9) NOT NULL DEFAULT 'north')")
		s.run(0)
		s.db.Want("SELECT id, amount, region FROM usage_lines", "1,0.01,north", "2,0.02,north", "3,0.03,north")
		s.db.Want("SELECT batch FROM weir_batches", "1")
	})
}

const strictTable = `CREATE TABLE customers (name varchar(12) PRIMARY KEY);
	INSERT INTO customers VALUES ('ann'), ('bob');
	CREATE TABLE usage_lines (id int UNIQUE, customer varchar(12), amount decimal(6,2) NOT NULL CHECK (amount >= 0),
		FOREIGN KEY (customer) REFERENCES customers (name))`

func TestARowThatIsRefusedIsARejectThatCanBeReplayed(t *testing.T) {
	onAll(t, func(s *site) {
		s.db.Do(strictTable + "; INSERT INTO usage_lines VALUES (3, 'ann', 0)")
		s.workflow(fromFiles + toTable + "audit: {totals: amount}\nrejects: {forward: {to: \"${DB}\", table: refused}}\n")
		s.Write("in/a.csv", "id,customer,amount\n1,ann,1.500\n2,cy,2\n3,ann,4\n4,bob,-8\n5,bob,0.125\n6,bob,10000\n"+
			"7,bob,\n8,a name that is long,1\n9,bob,16\n")
		s.run(3)
		const rows = "SELECT id, amount FROM usage_lines"
		s.db.Want(rows, "1,1.50", "3,0.00", "9,16.00")
		reasons := map[string]string{}
		for _, r := range s.openRejects() {
			reasons[r.Raw[len(`{"id":`):][:1]] = strings.ToLower(r.Reason)
			testkit.Equal(s, "the file", r.File, "in/a.csv")
		}
		for id, phrase := range map[string]string{
			"2": "foreign key", "3": "duplicate", "4": "constraint", "5": "cannot hold 0.125 exactly",
			"6": s.db.Pick("overflow", "out of range"), "7": "takes no null", "8": "too long",
		} {
			testkit.MustContain(s, reasons[id], "the table usage_lines refuses the row", phrase)
		}
		s.db.Want("SELECT line FROM refused", "3", "4", "5", "6", "7", "8", "9")
		testkit.MustContain(s, s.command(0, "audit", "--json"), `"rejected":"9999.125"`, `"written":"17.5"`)
		testkit.MustContain(s, s.command(0, "find", "id=2"), "rejected", "foreign key")

		s.db.Do("INSERT INTO customers VALUES ('cy')")
		s.command(3, "rejects replay", "--all")
		s.db.Want(rows, "1,1.50", "2,2.00", "3,0.00", "9,16.00")
		testkit.Equal(s, "open rejects", len(s.openRejects()), 6)
		testkit.Equal(s, "the export", s.command(0, "export"), "id,customer,amount\n1,ann,1.500\n9,bob,16\n2,cy,2\n")
	})
}

func TestARowThatOneTableRefusesStaysInTheOthers(t *testing.T) {
	onEach(t, func(s *site) {
		s.db.Do("CREATE TABLE copies (id int CHECK (id <> 2)); CREATE TABLE usage_lines " +
			"(customer text, total decimal(9,2) CHECK (total < 5))")
		s.workflow(fromFiles + toTable + `steps:
  - route: {to: "${DB}", table: copies, columns: [id], copy: true}
  - aggregate: {by: [customer], values: {total: sum(amount)}}
audit: {totals: amount}
`)
		s.Write("in/a.csv", "id,customer,amount\n1,ann,1\n2,ann,2\n3,bob,3\n4,bob,4\n")
		s.run(3)
		s.db.Want("SELECT id FROM copies", "1", "3", "4")
		s.db.Want("SELECT * FROM usage_lines", "ann,3.00")

		s.db.Do("DROP TABLE copies; CREATE TABLE copies (id int)")
		for _, r := range s.openRejects() {
			if strings.Contains(r.Raw, "bob") {
				s.command(0, "rejects correct", r.ID, `{"customer":"bob","total":4.5}`)
			}
		}
		s.command(0, "rejects replay", "--all")
		s.db.Want("SELECT id FROM copies", "2")
		s.db.Want("SELECT * FROM usage_lines", "ann,3.00", "bob,4.50")
		testkit.MustContain(s, s.command(0, "explain", "customer=ann"), "1,ann,1", "2,ann,2")
	})
}

func TestManyRefusalsAreEachARejectOnce(t *testing.T) {
	onEach(t, func(s *site) {
		s.db.Do("CREATE TABLE usage_lines (id int CHECK (id % 1000 <> 0), customer text, amount decimal(9,1))")
		s.workflow(fromFiles + toTable)
		s.Write("in/a.csv", records(1, 5000))
		s.KillUntilDone(func() *rig.Process { return s.start() }, 0, 3)
		s.db.Want("SELECT COUNT(*), COUNT(DISTINCT id) FROM usage_lines", "495,495")
		testkit.Equal(s, "rejects", len(s.openRejects()), 4505)
	})
}

func TestALostStateIsFoundByTheTablesManifests(t *testing.T) {
	onEach(t, func(s *site) {
		s.workflow(fromFiles + toTable)
		s.Write("in/a.csv", records(1, 5))
		s.run(0)
		s.RemoveAll(".weir")
		s.RemoveAll(".manifests")
		s.Write("in/b.csv", records(6, 9))
		s.run(1, "has published before", "usage_lines/usage-")
		s.command(0, "adopt")
		s.run(0)
		s.Must(s.hasEachOnce(9))
	})
}

func TestAPreviewAndADryRunLeaveTheDatabaseAlone(t *testing.T) {
	onEach(t, func(s *site) {
		s.workflow("collect: {from: in, fields: {at: timestamp, n: int}}\n" + toTable +
			"steps: [{aggregate: {by: [customer], time_field: at, window: 1mo, values: {n: sum(n)}}}]\n")
		s.Write("in/a.csv", "at,customer,n\n2026-03-01,ann,2\n2026-03-02,ann,3\n")
		testkit.MustContain(s, s.Ends(s.start("--dry-run"), 0), "ann,2026-03-01T00:00:00Z,2026-04-01T00:00:00Z,5")
		_, err := s.db.Lines("SELECT * FROM usage_lines")
		s.Assert(err != nil, "the dry run has made the table")
		s.run(0)
		testkit.MustContain(s, s.command(0, "preview"), "ann", "5")
		s.db.Want("SELECT customer FROM usage_lines")
		s.command(0, "flush")
		s.db.Want("SELECT customer, n FROM usage_lines", "ann,5")
	})
}
