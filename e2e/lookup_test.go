package e2e

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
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
	onBoth(t, func(s *site) {
		s.write(workflowFile, ratedTwice)
		var want []string
		for i, factor := range []int{1, 2, 3, 1} {
			units := 10 + i
			s.write("rates.csv", manyRates(factor))
			s.write(fmt.Sprintf("in/%d.csv", i), fmt.Sprintf("account,units\n7,%d\n19999,%[1]d\n", units))
			s.run()
			for _, account := range []int{7, 19999} {
				want = append(want, fmt.Sprintf("%d,%d,%d", account, units*account*factor, account*factor))
			}
		}
		slices.Sort(want)
		s.checkRows("out", want...)
	})
}

func TestAWorkerReadsALargeLookupFromTheLedger(t *testing.T) {
	s := onKafka(t)
	s.write(workflowFile, ratedTwice)
	s.write("rates.csv", manyRates(2))
	s.write("in/a.csv", "account,units\n19999,10\n")
	s.ends(s.start("collector", workflowFile, "--data", "collector"), 0)
	s.must(os.Remove(s.path("rates.csv")))
	s.start("worker", workflowFile, "--data", "worker")
	s.until(func() error { return expect(len(s.rows("out")) > 0, "there is no output") })
	s.checkRows("out", "19999,399980,39998")
}

func TestARunWithNoInputDoesNotReadItsLookup(t *testing.T) {
	s := embedded(t)
	s.write(workflowFile, ratedTwice)
	s.write("rates.csv", "account,rate\n7,2\n")
	s.write("in/a.csv", "account,units\n7,10\n")
	s.run()
	s.must(os.Remove(s.path("rates.csv")))
	s.write("in/a.csv", "account,units\n7,10\n") // touched, and so looked at again
	equal(s, "records read", s.run().Read, 0)
}

func TestRatesThatAreHalfWrittenBeginNoBatch(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells of a writer")
	}
	s := embedded(t)
	s.write(workflowFile, ratedTwice)
	s.write("in/a.csv", "account,units\n7,10\n")
	rates, err := os.Create(s.path("rates.csv"))
	s.must(err)
	_, err = rates.WriteString("account,rate\n7,2")
	s.must(err)
	s.fails(s.start("weir", "run", workflowFile), 1, "rates.csv is still being written")
	_, err = rates.WriteString("5\n")
	s.must(err)
	s.must(rates.Close())
	s.run()
	s.checkRows("out", "7,250,25")
}
