package e2e

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"example.com/weir/internal/testkit"
)

const ratedTwice = `name: rated
partition: {max_scale_factor: 3}
collect: {from: in, fields: {units: int}}
steps:
  - lookup: {file: rates.csv, match: {account: account}, fields: {rate: int}}
  - aggregate: {by: [account], values: {charge: sum(units * rate)}}
  - lookup: {file: rates.csv, match: {account: account}, fields: {fee: {type: int, from: rate}}}
forward: {to: out}
`

// manyRates returns a file too large for one commit, in which account n pays n times a factor.
func manyRates(factor int) string {
	var text strings.Builder
	text.WriteString("account,rate,note\n")
	for account := range 20_000 {
		fmt.Fprintf(&text, "%d,%d,%0220d\n", account, account*factor, 0)
	}
	return text.String()
}

// The first rates are deleted from the ledger by the third batch, and stored again by the fourth.
func TestEachBatchHasItsOwnLargeLookup(t *testing.T) {
	onBoth(t, func(h *harness) {
		h.Write(workflowFile, ratedTwice)
		var want []string
		for i, factor := range []int{1, 2, 3, 1} {
			units := 10 + i
			h.Write("rates.csv", manyRates(factor))
			h.Write(fmt.Sprintf("in/%d.csv", i), fmt.Sprintf("account,units\n7,%d\n19999,%[1]d\n", units))
			h.run()
			for _, account := range []int{7, 19999} {
				want = append(want, fmt.Sprintf("%d,%d,%d", account, units*account*factor, account*factor))
			}
		}
		slices.Sort(want)
		h.WantRows("out", want...)
	})
}

func TestAWorkerReadsALargeLookupFromTheLedger(t *testing.T) {
	h := onKafka(t)
	h.Write(workflowFile, ratedTwice)
	h.Write("rates.csv", manyRates(2))
	h.Write("in/a.csv", "account,units\n19999,10\n")
	h.Ends(h.Start("collector", workflowFile, "--data", "collector"), 0)
	h.Remove("rates.csv")
	h.Start("worker", workflowFile, "--data", "worker")
	h.Until(func() error { return testkit.Expect(len(h.Rows("out")) > 0, "there is no output") })
	h.WantRows("out", "19999,399980,39998")
}

func TestARunWithNoInputDoesNotReadItsLookup(t *testing.T) {
	h := embedded(t)
	h.Write(workflowFile, ratedTwice)
	h.Write("rates.csv", "account,rate\n7,2\n")
	h.Write("in/a.csv", "account,units\n7,10\n")
	h.run()
	h.Remove("rates.csv")
	h.Write("in/a.csv", "account,units\n7,10\n") // touched, and so looked at again
	testkit.Equal(h, "records read", h.run().Read, 0)
}

func TestRatesThatAreHalfWrittenBeginNoBatch(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells of a writer")
	}
	h := embedded(t)
	h.Write(workflowFile, ratedTwice)
	h.Write("in/a.csv", "account,units\n7,10\n")
	rates, err := os.Create(h.Path("rates.csv"))
	h.Must(err)
	_, err = rates.WriteString("account,rate\n7,2")
	h.Must(err)
	h.Ends(h.Start("weir", "run", workflowFile), 1, "rates.csv is still being written")
	_, err = rates.WriteString("5\n")
	h.Must(err)
	h.Must(rates.Close())
	h.run()
	h.WantRows("out", "7,250,25")
}
