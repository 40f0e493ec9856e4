package databases

import (
	"testing"

	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/servertest"
)

const copyingT = "collect: {from: \"${DB}\", table: t}\nforward: {to: \"${DB}\", table: u, columns: [v]}\n"

func TestNoRowIsTakenForAHeaderATotalOrABlank(t *testing.T) {
	onEach(t, func(s *site) {
		s.db.Do("CREATE TABLE t (a varchar(9), b varchar(9));" +
			"INSERT INTO t VALUES ('a', 'b'), ('A', 'B'), ('b', 'a'), ('', NULL), (' ', ' '), ('Total', '1'), ('a ', ' b')")
		for name, columns := range map[string]string{"both": "a, b", "one": "a"} {
			s.Write(name+".yaml", "name: "+name+"\nforward: {to: "+name+"}\n"+
				"collect: {from: \"${DB}\", query: 'SELECT "+columns+" FROM t', cursor: a, key: none}\n"+
				"steps: [{aggregate: {by: [a], values: {n: count()}}}]\n")
			s.Weir("run", name+".yaml")
			s.WantRows(name, "a,1", "A,1", "b,1", ",1", " ,1", "Total,1", "a ,1")
		}
	})
}

func TestValuesOfOtherTypesAreReadInFull(t *testing.T) {
	onEach(t, func(s *site) {
		s.db.Do(s.db.Pick(
			"ALTER DATABASE "+s.db.URL.Path[1:]+" SET extra_float_digits = 0;"+
				"CREATE TABLE t (id int PRIMARY KEY, f real, m money, c char(4), l text[]);"+
				"INSERT INTO t VALUES (1, 1234567, 1234.56, 'a', '{a,b}')",
			"CREATE TABLE t (id int PRIMARY KEY, f float, m decimal(9,2), c char(4), l set('{a', 'b}'));"+
				"INSERT INTO t VALUES (1, 1234567, 1234.56, 'a', '{a,b}')"))
		s.workflow("collect: {from: \"${DB}\", table: t, fields: {f: decimal, m: decimal}}\n" +
			"forward: {to: out, columns: [f, m, c, l], delimiter: ';'}\n")
		s.run(0)
		testkit.MustContain(s, s.command(0, "export"), `1234567,1234.56,a,"{a,b}"`)
	})
}

func TestAColumnOfAnotherTypeChangesNoValue(t *testing.T) {
	onEach(t, func(s *site) {
		s.db.Do("CREATE TABLE t (id serial PRIMARY KEY, v varchar(99))")
		s.workflow(copyingT)
		for _, misfit := range map[string][]string{
			"postgres": {"numeric(5,2)[]", "real[]", "name", "interval day"},
			"mysql":    {"bit(8)", "varbinary(9)", "set('a')"},
		}[s.db.Kind] {
			s.db.Do("DROP TABLE IF EXISTS u; CREATE TABLE u (v " + misfit + ")")
			testkit.MustContain(s, s.command(1, "doctor"), "cannot hold a string exactly")
		}
		for _, c := range map[string][][4]string{ // a type, a value that it would change, and one as sent and as read
			"postgres": {{"time(0)", "10:00:00.7", "10:00:01.0", "10:00:01"}, {"interval(1)", "0.25 s", "0.5 s", "00:00:00.5"}},
			"mysql": {
				{"time", "10:00:00.7", "10:00:01.0", "10:00:01"}, {"enum('low','high')", "2", "low", "low"},
				{"bit(1)", "2", "1", "\x01"},
			},
		}[s.db.Kind] {
			s.db.Do("DROP TABLE u; CREATE TABLE u (v " + c[0] + "); INSERT INTO t (v) VALUES ('" + c[1] + "'), ('" + c[2] + "')")
			s.run(3)
			s.db.Want("SELECT v FROM u", c[3])
		}
	})
}

func TestARowThatATriggerLeavesOutIsAReject(t *testing.T) {
	s := newSite(testkit.Embedded(t), servertest.NewDatabase(t, "postgres"))
	s.db.Do(`CREATE TABLE usage_lines (id int, customer text, amount numeric);
		CREATE FUNCTION skip() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
		CREATE TRIGGER skip BEFORE INSERT ON usage_lines FOR EACH ROW WHEN (NEW.id = 4) EXECUTE FUNCTION skip()`)
	s.workflow(fromFiles + toTable)
	s.Write("in/a.csv", records(1, 4))
	s.run(3)
	s.Must(s.hasEachOnce(3))
	testkit.MustContain(s, s.openRejects()[0].Reason, "a trigger has left it out")
}
