package audit

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/rig"
	"example.com/weir/workflow"
)

// Rejects come from the collector (a bad number), from workers (no price, after
// dedup) and from an aggregate's rows (no account).
const ratedWorkflow = `
name: rated
partition: {max_scale_factor: 3}
collect: {from: in, settle: 0s, fields: {units: int}}
steps:
  - dedup: {fields: id}
  - lookup: {file: prices.csv, match: {plan: plan}, fields: {price: int}}
  - map: {charge: units * price}
  - route: {copy: true, to: calls, columns: [id, charge]}
  - aggregate: {by: customer, values: {charge: sum(charge)}}
  - lookup: {file: accounts.csv, match: {customer: customer}}
forward: {to: out}
rejects: {forward: {to: rejected}}
audit: {totals: charge}
`

// rated knows what its files must come to, once every reject is repaired.
type rated struct {
	*site
	prices, accounts string
	calls            []string
	charge           int
	rejects          int
}

func newRated(s *site) *rated {
	r := &rated{site: s, prices: "plan,price\nold,1\n", accounts: "customer\nold\n"}
	s.write("w.yaml", ratedWorkflow)
	r.writeReferences()
	return r
}

func (r *rated) writeReferences() {
	r.write("prices.csv", r.prices)
	r.write("accounts.csv", r.accounts)
}

// addFile adds calls of which most are rejected, and returns what repairs them.
func (r *rated) addFile(name string, calls int) (repair func()) {
	var text strings.Builder
	text.WriteString("id,customer,plan,units\n")
	for i := range calls {
		line := fmt.Sprintf("%s-%d,old,%[1]s,%[2]d\n", name, i)
		charge := 2 * i
		switch i % 4 {
		case 0:
			line = fmt.Sprintf("%s-%d,%[1]s,old,%[2]d\n", name, i)
			charge = i
		case 1:
			line = strings.Replace(line, "\n", " units\n", 1)
		case 2:
			line += line
		}
		text.WriteString(line)
		r.calls = append(r.calls, fmt.Sprintf("%s-%d,%d", name, i, charge))
		r.charge = r.charge + charge
	}
	r.write("in/"+name+".csv", text.String())
	// A quarter have a bad number and half have no price. So have the repeats, as a reject gives
	// up its key: they are duplicates only when replayed. The customer's row has no account.
	r.rejects += calls/4 + calls/2 + calls/4 + 1
	return func() {
		r.prices, r.accounts = r.prices+name+",2\n", r.accounts+name+"\n"
		r.writeReferences()
		r.write("export.csv", strings.ReplaceAll(r.weir(0, "rejects export w.yaml"), " units", ""))
	}
}

// check compares the output, the forwarded rejects, the audit and the manifests with the input.
func (r *rated) check() {
	r.Helper()
	r.wantRows("calls", r.calls...)
	billed := 0
	for _, row := range r.rows("out") {
		var charge int
		_, err := fmt.Sscan(row[strings.IndexByte(row, ',')+1:], &charge)
		r.must(err)
		billed += charge
	}
	equal(r.site, "billed", billed, r.charge)
	equal(r.site, "forwarded rejects", len(r.rows("rejected")), r.rejects)

	audit := r.audit("w.yaml")
	replayed := 0
	written := int64(0)
	for _, action := range audit.Actions {
		if action.Kind == "replayed" {
			replayed += action.Rejects
		}
	}
	for _, batch := range audit.Batches {
		amount, err := batch.Totals[0].Written.Int64()
		r.must(err)
		written += amount
	}
	equal(r.site, "rejects replayed", replayed, r.rejects)
	equal(r.site, "rejects open", audit.OpenRejects, 0)
	equal(r.site, "the control total", written, int64(r.charge))
	equal(r.site, "manifests", len(r.read("out/.manifests/*.manifest")), len(audit.Batches))
}

func TestRepairSurvivesKills(t *testing.T) {
	onBoth(t, func(s *site) {
		r := newRated(s)
		kills := 0
		for round := range map[bool]int{false: 2, true: 1}[s.kafka] {
			repair := r.addFile(fmt.Sprint("f", round), 4000)
			kills += s.killUntilDone("run w.yaml --memory 1MB --commit-interval 5ms")
			repair()
			kills += s.killUntilDone("rejects correct w.yaml --from export.csv")
			kills += s.killUntilDone("rejects replay w.yaml --all")
			r.check()
		}
		s.Logf("%d kills", kills)
	})
}

func TestOperatorsShareTheLedgerWithAWatchingCollector(t *testing.T) {
	s := embedded(t).withKafka()
	r := newRated(s)
	worker := s.start("worker w.yaml")
	collector := s.start("collector w.yaml --watch --json")
	repair := r.addFile("first", 400)
	s.must(rig.Until(s.Context(), patience, func() error {
		if !strings.Contains(collector.Stdout.String(), `"files":1`) {
			return fmt.Errorf("the collector has printed %q", &collector.Stdout)
		}
		return nil
	}))
	repair()
	s.weir(0, "rejects correct w.yaml --from export.csv")

	// Two operators replay the same rejects while files keep coming and the worker is killed.
	a := s.start("rejects replay w.yaml --all --data a")
	b := s.start("rejects replay w.yaml --all --data b")
	for i := range 5 {
		s.write(fmt.Sprint("in/more", i, ".csv"), fmt.Sprintf("id,customer,plan,units\nmore-%d,old,old,7\n", i))
		r.calls = append(r.calls, fmt.Sprintf("more-%d,7", i))
		r.charge = r.charge + 7
	}
	worker.Kill()
	s.start("worker w.yaml")
	s.ends(a, 0)
	s.ends(b, 0)
	s.awaitRows("calls", r.calls...)
	collector.Signal(syscall.SIGTERM)
	s.ends(collector, 0)
	s.weir(0, "collector w.yaml --wait")
	r.check()

	equal(s, "duplicates listed", strings.Count(s.weir(0, "duplicates w.yaml"), "\n"), 100)
	trace := decode[workflow.Trace](s, s.weir(0, "trace w.yaml first.csv --json"))
	equal(s, "records of first.csv accepted", trace.Inputs[0].Accepted+trace.Inputs[1].Accepted, 400)
}

func TestRejectsAndTheAuditOutliveAMoveAndARescale(t *testing.T) {
	testkit.Brokers(t)
	s := embedded(t)
	r := newRated(s)
	// Larger than a Kafka message, and needed by every partition.
	r.accounts += strings.Repeat("x", 2_000_000) + "\n"
	r.writeReferences()
	repair := r.addFile("first", 40)
	s.weir(3, "run w.yaml")
	repair()
	s.weir(0, "rejects correct w.yaml --from export.csv")
	s.weir(0, "rejects replay w.yaml --reason units")

	r.site = s.withKafka()
	r.weir(0, "rescale w.yaml 2 --from-embedded")
	r.weir(0, "rejects replay w.yaml --reason prices.csv")
	r.weir(0, "rescale w.yaml 4")
	r.weir(0, "rejects replay w.yaml --all")
	r.check()
	equal(s, "duplicates listed", strings.Count(r.weir(0, "duplicates w.yaml"), "\n"), 10)
}
