package databases

import (
	"fmt"
	"strings"
	"testing"

	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/rig"
	"example.com/weir/internal/testkit/servertest"
)

const file = "workflow.yaml"

// site is a workflow, and a database that it knows as ${DB}.
type site struct {
	*testkit.Harness
	db *servertest.Database
}

func newSite(h *testkit.Harness, db *servertest.Database) *site {
	h.Env = append(h.Env, "DB="+db.URL.String())
	return &site{h, db}
}

// onEach runs a test embedded, with each kind of database.
func onEach(t *testing.T, test func(*site)) {
	t.Parallel()
	for _, kind := range servertest.DatabaseKinds {
		t.Run(kind, func(t *testing.T) { test(newSite(testkit.Embedded(t), servertest.NewDatabase(t, kind))) })
	}
}

// onAll runs it on Kafka too.
func onAll(t *testing.T, test func(*site)) {
	t.Parallel()
	for _, kind := range servertest.DatabaseKinds {
		t.Run(kind, func(t *testing.T) {
			testkit.OnBoth(t, func(h *testkit.Harness) { test(newSite(h, servertest.NewDatabase(h, kind))) })
		})
	}
}

func (s *site) workflow(text string) {
	s.Write(file, "name: usage\npartition: {max_scale_factor: 3}\n"+text)
}

// proxied has the programs reach the database through a proxy.
func (s *site) proxied() *servertest.Proxy {
	proxy, address := s.db.Proxied()
	s.Env = append(s.Env, "DB="+address)
	return proxy
}

func (s *site) start(args ...string) *rig.Process {
	return s.Start("weir", append([]string{"run", file}, args...)...)
}

// run returns the summary.
func (s *site) run(status int, phrases ...string) string {
	s.Helper()
	return s.Ends(s.start(), status, phrases...)
}

// command runs one whose words are followed by the workflow file, and then by some arguments.
func (s *site) command(status int, words string, args ...string) string {
	s.Helper()
	p := s.Start("weir", append(append(strings.Fields(words), file), args...)...)
	return s.Ends(p, status) + p.Stderr.String()
}

type reject struct{ ID, File, Reason, Raw string }

func (s *site) openRejects() []reject {
	s.Helper()
	return testkit.DecodeLines[reject](s, s.command(0, "rejects list", "--json"))
}

// records returns a file of the records with some ids. Each has an amount of its id in cents.
func records(first, last int) string {
	var b strings.Builder
	b.WriteString("id,customer,amount\n")
	for id := first; id <= last; id++ {
		fmt.Fprintf(&b, "%d,customer-%d,%d.%02d\n", id, id%7, id/100, id%100)
	}
	return b.String()
}

const (
	fromFiles = "collect: {from: in, settle: 0s, fields: {id: int, amount: decimal}}\n"
	toTable   = "forward: {to: \"${DB}\", table: usage_lines}\n"
	// cents spells an amount alike in both databases.
	cents = "CAST(amount * 100 AS DECIMAL(30,0))"
)

// hasEachOnce returns an error unless the table has the records from 1 to last.
func (s *site) hasEachOnce(last int) error {
	return s.db.Has("SELECT COUNT(*), COUNT(DISTINCT id), MAX(id), SUM("+cents+") FROM usage_lines",
		fmt.Sprintf("%d,%[1]d,%[1]d,%d", last, last*(last+1)/2))
}

// wholeRows counts the rows that a reader of whole batches sees.
const wholeRows = "SELECT COUNT(*) FROM usage_lines AS l JOIN weir_batches AS b ON b.id = l.weir_batch_id " +
	"WHERE b.finished_at IS NOT NULL"

// series is a relation whose column seq has the numbers from 1 to last, in any of the databases.
func series(last int) string {
	const digits = "(SELECT 0 AS d UNION SELECT 1 UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 UNION SELECT 5 " +
		"UNION SELECT 6 UNION SELECT 7 UNION SELECT 8 UNION SELECT 9)"
	numbers := "SELECT 0 AS n"
	for count := 1; count < last; count *= 10 {
		numbers = "SELECT 10 * n + d AS n FROM (" + numbers + ") AS tens CROSS JOIN " + digits + " AS ones"
	}
	return fmt.Sprintf("(SELECT n + 1 AS seq FROM (%s) AS numbers WHERE n < %d) AS series", numbers, last)
}
