package audit

import (
	"fmt"
	"strings"
	"testing"

	"example.com/weir/internal/testkit"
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
  - tripwire:
  - lookup: {file: accounts.csv, match: {customer: customer}}
forward: {to: out}
rejects: {forward: {to: rejected}}
audit: {totals: charge}
`

// rated knows what its files must come to, once every reject is repaired.
type rated struct {
	*harness
	prices, accounts string
	calls            []string
	charge           int
	rejects          int
}

func newRated(h *harness) *rated {
	r := &rated{harness: h, prices: "plan,price\nold,1\n", accounts: "customer\nold\n"}
	h.Deliver("w.yaml", ratedWorkflow)
	r.writeReferences()
	return r
}

func (r *rated) writeReferences() {
	r.Deliver("prices.csv", r.prices)
	r.Deliver("accounts.csv", r.accounts)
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
		r.charge += charge
	}
	r.Deliver("in/"+name+".csv", text.String())
	// A quarter have a bad number and half have no price. So have the repeats, as a reject gives
	// up its key: they are duplicates only when replayed. The customer's row has no account.
	r.rejects += calls/4 + calls/2 + calls/4 + 1
	return func() {
		r.prices, r.accounts = r.prices+name+",2\n", r.accounts+name+"\n"
		r.writeReferences()
		r.Deliver("export.csv", strings.ReplaceAll(r.weir(0, "rejects export w.yaml"), " units", ""))
	}
}

// check compares the output, the forwarded rejects, the audit and the manifests with the input.
func (r *rated) check() {
	r.Helper()
	r.WantRows("calls", r.calls...)
	billed := 0
	for _, row := range r.Rows("out") {
		var charge int
		_, err := fmt.Sscan(row[strings.IndexByte(row, ',')+1:], &charge)
		r.Must(err)
		billed += charge
	}
	testkit.Equal(r, "billed", billed, r.charge)
	testkit.Equal(r, "forwarded rejects", len(r.Rows("rejected")), r.rejects)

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
		r.Must(err)
		written += amount
	}
	testkit.Equal(r, "rejects replayed", replayed, r.rejects)
	testkit.Equal(r, "rejects open", audit.OpenRejects, 0)
	testkit.Equal(r, "the control total", written, int64(r.charge))
	testkit.Equal(r, "manifests", len(r.Glob("out/.manifests/*.manifest")), len(audit.Batches))
}

func TestRepairSurvivesKills(t *testing.T) {
	onBoth(t, func(h *harness) {
		r := newRated(h)
		rounds := 1
		if h.IsEmbedded() {
			rounds = 2
		}
		for round := range rounds {
			repair := r.addFile(fmt.Sprint("f", round), 4000)
			h.killAtTripwire("run w.yaml"+commitOften, "w.yaml")
			h.killUntilDone("run w.yaml" + commitOften)
			repair()
			h.killUntilDone("rejects correct w.yaml --from export.csv")
			h.killAtTripwire("rejects replay w.yaml --all", "w.yaml")
			h.killUntilDone("rejects replay w.yaml --all")
			r.check()
		}
	})
}

func TestOperatorsShareTheLedgerWithAWatchingCollector(t *testing.T) {
	h := onKafka(t)
	r := newRated(h)
	worker := h.start("worker w.yaml")
	collector := h.start("collector w.yaml --watch --json")
	repair := r.addFile("first", 400)
	h.Until(func() error { return testkit.Contains(collector.Stdout.String(), `"files":1`) })
	repair()
	h.weir(0, "rejects correct w.yaml --from export.csv")

	// Two operators replay the same rejects while files keep coming and the worker is killed.
	a := h.start("rejects replay w.yaml --all --data a")
	b := h.start("rejects replay w.yaml --all --data b")
	for i := range 5 {
		h.Deliver(fmt.Sprint("in/more", i, ".csv"), fmt.Sprintf("id,customer,plan,units\nmore-%d,old,old,7\n", i))
		r.calls = append(r.calls, fmt.Sprintf("more-%d,7", i))
		r.charge += 7
	}
	h.Kill(worker)
	h.start("worker w.yaml")
	h.Ends(a, 0)
	h.Ends(b, 0)
	h.AwaitRows("calls", r.calls...)
	h.Stop(collector)
	h.weir(0, "collector w.yaml --wait")
	r.check()

	testkit.Equal(h, "duplicates listed", strings.Count(h.weir(0, "duplicates w.yaml"), "\n"), 100)
	trace := testkit.Decode[workflow.Trace](h, h.weir(0, "trace w.yaml first.csv --json"))
	testkit.Equal(h, "records of first.csv accepted", trace.Inputs[0].Accepted+trace.Inputs[1].Accepted, 400)
}

func TestRejectsAndTheAuditOutliveAMoveAndARescale(t *testing.T) {
	testkit.Brokers(t)
	h := embedded(t)
	r := newRated(h)
	// Larger than a Kafka message, and needed by every partition.
	r.accounts += strings.Repeat("x", 2_000_000) + "\n"
	r.writeReferences()
	repair := r.addFile("first", 40)
	h.weir(3, "run w.yaml")
	repair()
	h.weir(0, "rejects correct w.yaml --from export.csv")
	h.weir(0, "rejects replay w.yaml --reason units")

	r.harness = h.withKafka()
	r.weir(0, "rescale w.yaml 2 --from-embedded")
	r.weir(0, "rejects replay w.yaml --reason prices.csv")
	r.weir(0, "rescale w.yaml 4")
	r.weir(0, "rejects replay w.yaml --all")
	r.check()
	testkit.Equal(h, "duplicates listed", strings.Count(r.weir(0, "duplicates w.yaml"), "\n"), 10)
}
