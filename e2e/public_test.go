package e2e

import (
	"encoding/csv"
	"fmt"
	"math/big"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"example.com/weir/internal/rig/rigtest"
)

// sum adds up a column of all output files, exactly.
func (s *site) sum(column string) *big.Rat {
	s.Helper()
	sum := new(big.Rat)
	for _, path := range s.outputFiles() {
		file, err := os.Open(path)
		s.must(err)
		rows, err := csv.NewReader(file).ReadAll()
		s.must(err)
		s.must(file.Close())
		i := slices.Index(rows[0], column)
		s.must(expect(i >= 0, "%s has no column %s", path, column))
		for _, row := range rows[1:] {
			if row[i] != "" {
				value, ok := new(big.Rat).SetString(row[i])
				s.must(expect(ok, "%s: %q is no number", path, row[i]))
				sum.Add(sum, value)
			}
		}
	}
	return sum
}

func (s *site) checkSums(want map[string]string) {
	s.Helper()
	for column, text := range want {
		exact, _ := new(big.Rat).SetString(text)
		got := s.sum(column)
		s.must(expect(got.Cmp(exact) == 0, "%s adds up to %s, want %s", column, got.FloatString(15), text))
	}
}

func TestPublicData(t *testing.T) {
	t.Parallel()
	const (
		taxi = `fields: {pickup_datetime: timestamp, total_amount: decimal, congestion_surcharge: decimal}
steps:
  - aggregate: {by: [pickup_location_id], values: {trips: count(), total: sum(total_amount)}}`
		focus = `null_values: ["NULL"]
  fields: {BilledCost: decimal, ConsumedQuantity: decimal, ChargePeriodStart: timestamp}
steps:
  - aggregate: {by: [ServiceName, Tags], values: {rows: count(), cost: sum(BilledCost)}}`
		tokens = `fields: {TIMESTAMP: timestamp, ContextTokens: int, GeneratedTokens: int}
steps:
  - aggregate: {values: {context: sum(ContextTokens), generated: sum(GeneratedTokens)}}`
		calls = `columns: [accountcode, src, dst, dcontext, clid, channel, dstchannel, lastapp, lastdata,
    start, answer, end, duration, billsec, disposition, amaflags, uniqueid, userfield]
  fields: {start: timestamp, answer: timestamp, billsec: int}
steps:`
		byCaller = "\n  - aggregate: {by: [clid], values: {calls: count(), seconds: sum(billsec)}}"
	)
	// A batch is one file, and the sums over all the output so far.
	type batch struct {
		file             string
		read, duplicates int64
		sums             map[string]string
	}
	for _, c := range []struct {
		name, folder, settings string
		batches                []batch
	}{
		{"taxi trips", "nyc-taxi", taxi, []batch{
			{"yellow_tripdata_sample_2019-01.csv", 10_000, 0, map[string]string{"trips": "10000", "total": "157242.31"}},
			{"yellow_tripdata_sample_2019-02.csv", 10_000, 0, map[string]string{"total": "342169.01"}}, // 184926.70 more
		}},
		{"cloud bills", "focus", focus, []batch{{"focus_sample.csv", 1000, 0, map[string]string{"rows": "1000", "cost": "20.52022672899"}}}},
		{"tokens", "azure-llm", tokens, []batch{
			{"AzureLLMInferenceTrace_code.csv", 8819, 0, map[string]string{"context": "18059974", "generated": "245896"}},
			{"AzureLLMInferenceTrace_conv.csv", 28_185 - 8819, 0, map[string]string{
				"context": fmt.Sprint(18059974 + 22361870), "generated": fmt.Sprint(245896 + 4088665),
			}},
		}},
		{"all calls", "asterisk", calls + byCaller, []batch{{"cdr.csv", 218, 0, map[string]string{"calls": "218", "seconds": "38947"}}}},
		{"calls that differ", "asterisk", calls + "\n  - dedup: {fields: all}" + byCaller, []batch{{"cdr.csv", 218, 8, map[string]string{"calls": "210"}}}},
		{"calls by id", "asterisk", calls + "\n  - dedup: {fields: [uniqueid]}" + byCaller, []batch{{"cdr.csv", 218, 218 - 174, map[string]string{"calls": "174"}}}},
	} {
		t.Run(c.name, func(t *testing.T) {
			folder := rigtest.PublicData(t, c.folder)
			onBoth(t, func(s *site) {
				s.write(workflowFile, "name: public\npartition: {max_scale_factor: 3}\nforward: {to: out}\ncollect:\n  from: in\n  "+c.settings+"\n")
				for _, b := range c.batches {
					text, err := os.ReadFile(filepath.Join(folder, b.file))
					s.must(err)
					s.write("in/"+b.file, string(text))
					got := s.run()
					equal(s, "read, duplicates and accepted", [3]int64{got.Read, got.Duplicates, got.Accepted}, [3]int64{b.read, b.duplicates, b.read - b.duplicates})
					s.checkSums(b.sums)
				}
			})
		})
	}
}
