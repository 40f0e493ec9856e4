package e2e

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"example.com/weir/internal/testkit"
)

// sum adds up a column of all output files, exactly.
func (h *harness) sum(column string) *big.Rat {
	h.Helper()
	sum := new(big.Rat)
	for _, path := range h.Published("out") {
		file, err := os.Open(path)
		h.Must(err)
		rows, err := csv.NewReader(file).ReadAll()
		h.Must(err)
		h.Must(file.Close())
		i := slices.Index(rows[0], column)
		h.Assert(i >= 0, "%s has no column %s", path, column)
		for _, row := range rows[1:] {
			if row[i] != "" {
				value, ok := new(big.Rat).SetString(row[i])
				h.Assert(ok, "%s: %q is no number", path, row[i])
				sum.Add(sum, value)
			}
		}
	}
	return sum
}

func (h *harness) checkSums(want map[string]string) {
	h.Helper()
	for column, text := range want {
		exact, _ := new(big.Rat).SetString(text)
		got := h.sum(column)
		h.Assert(got.Cmp(exact) == 0, "%s adds up to %s, want %s", column, got.FloatString(15), text)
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
		cisco = `format: csv
  skip_after_header: 1
  fields:
    cdrRecordType: int
    began: {type: timestamp, from: dateTimeOrigination, layout: unix, optional: true}
steps:
  - aggregate: {values: {calls: count(began), all: count()}}`
		radius = `
    status: {from: Acct-Status-Type}
    session: {from: Acct-Session-Id}
    seconds: {type: int, from: Acct-Session-Time}
    in_low: {type: int, from: Acct-Input-Octets}
    in_high: {type: int, from: Acct-Input-Gigawords}
    out_low: {type: int, from: Acct-Output-Octets}
    out_high: {type: int, from: Acct-Output-Gigawords}
steps:
  - map: {sent: in_high * 4294967296 + in_low, received: out_high * 4294967296 + out_low}
  - aggregate:
      by: [session]
      time_field: ts
      close: {when: status == "Stop"}
      values: {seconds: last(seconds), sent: last(sent), received: last(received)}`
		accounting = "fields:\n    ts: {type: timestamp, from: Event-Timestamp, layout: unix}" + radius
		detail     = "format: radius\n  fields:\n    ts: {type: timestamp, from: Event-Timestamp, layout: '%b %e %Y %H:%M:%S UTC'}" + radius
		events     = `format: cloudevents
  fields: {id: int, time: {type: timestamp, optional: true}, subject: {optional: true}}
steps:`
		countEvents = "\n  - aggregate: {by: [source], values: {ids: sum(id), times: count(time), subjects: count(subject)}}"
		achLines    = `format: fixed
  record_length: 94
  positions: {kind: 1}
steps:
  - aggregate: {by: [kind], values: {records: count()}}`
		ach = `format: fixed
  record_length: 94
  record_types:
    file: {when: {1: 1}, role: header, positions: {created: 24-29}}
    batch: {when: {1: 5}, role: header}
    credit: {when: {1: 6, 3: [2, 3, 4]}, positions: {amount: 30-39}}
    debit: {when: {1: 6, 3: [7, 8, 9]}, positions: {amount: 30-39}}
    addenda: {when: {1: 7}, role: skip}
    filler: {when: {1-10: 9999999999}, role: skip}
    batch_end:
      when: {1: 8}
      role: trailer
      checks: [{at: 5-10, count: [credit, debit, addenda]}, {at: 21-32, sum: amount, of: debit}, {at: 33-44, sum: amount, of: credit}]
    file_end:
      when: {1: 9}
      role: trailer
      checks: [{at: 14-21, count: [credit, debit, addenda]}, {at: 32-43, sum: amount, of: debit}, {at: 44-55, sum: amount, of: credit}]
  fields: {amount: {type: decimal, implied_places: 2}, created: {type: timestamp, layout: "%y%m%d"}}
steps:
  - aggregate: {by: [record_type, created], values: {amount: sum(amount)}}`
		tap = `format: ber
  records: a1/a3/*
  no_records: accept
  tags:
    kind: {path: ., as: tag}
    imsi: {path: "**/a129", as: bcd}
    start: {path: "*/a44/a16", as: text}
    seconds: {path: "*/a223", as: integer}
    charge: {path: "**/a62", as: integer, repeated: sum}
    stated: {path: /a1/a15/a415, as: integer}
  fields:
    start: {type: timestamp, layout: "%Y%m%d%H%M%S"}
    seconds: {type: int, optional: true}
    charge: {type: int, optional: true}
    stated: {type: int, optional: true}
steps:
  - aggregate: {values: {events: count(), seconds: sum(seconds), charge: sum(charge), stated: max(stated), first: min(imsi)}}`
		nrtrde = `format: ber
  records: a1/a2/*
  tags: {imsi: {path: a34, as: bcd}, stated: {path: /a1/a20, as: integer}}
  fields: {stated: int}
steps:
  - aggregate: {values: {events: count(imsi), stated: max(stated)}}`
		byCaller = "\n  - aggregate: {by: [clid], values: {calls: count(), seconds: sum(billsec)}}"
	)
	// A batch is the files that match a pattern, and the sums over all the output so far.
	type batch struct {
		file             string
		read, duplicates int64
		sums             map[string]string
	}
	type sums = map[string]string
	download := sums{"seconds": "1773", "sent": "147699750", "received": "5682218308"}
	both := sums{
		"seconds":  fmt.Sprint(1773 + 2148),
		"sent":     fmt.Sprint(147699750 + 5682070141),
		"received": fmt.Sprint(5682218308 + 185398696),
	}
	// The file states a total of 2300, and the charges in its XML twin add up to more.
	roaming := sums{
		"events":  "4",
		"seconds": fmt.Sprint(153 + 213 + 500),
		"charge":  fmt.Sprint(2300 + 2300 + 66600),
		"stated":  "2300",
		"first":   "133713371337133",
	}
	for _, c := range []struct {
		name, folder, settings string
		batches                []batch
	}{
		{"taxi trips", "nyc-taxi", taxi, []batch{
			{"yellow_tripdata_sample_2019-01.csv", 10_000, 0, sums{"trips": "10000", "total": "157242.31"}},
			{"yellow_tripdata_sample_2019-02.csv", 10_000, 0, sums{"total": "342169.01"}}, // 184926.70 more
		}},
		{
			"cloud bills", "focus", focus,
			[]batch{{"focus_sample.csv", 1000, 0, sums{"rows": "1000", "cost": "20.52022672899"}}},
		},
		{"tokens", "azure-llm", tokens, []batch{
			{"AzureLLMInferenceTrace_code.csv", 8819, 0, sums{"context": "18059974", "generated": "245896"}},
			{"AzureLLMInferenceTrace_conv.csv", 28_185 - 8819, 0, sums{
				"context": fmt.Sprint(18059974 + 22361870), "generated": fmt.Sprint(245896 + 4088665),
			}},
		}},
		{
			"all calls", "asterisk", calls + byCaller,
			[]batch{{"cdr.csv", 218, 0, sums{"calls": "218", "seconds": "38947"}}},
		},
		{
			"few calls", "asterisk", calls + byCaller,
			[]batch{{"smallcdr.csv", 45, 0, sums{"calls": "45", "seconds": "7408"}}},
		},
		{
			"calls that differ", "asterisk", calls + "\n  - dedup: {fields: all}" + byCaller,
			[]batch{{"cdr.csv", 218, 8, sums{"calls": "210"}}},
		},
		{
			"calls by id", "asterisk", calls + "\n  - dedup: {fields: [uniqueid], conflicts: first}" + byCaller,
			[]batch{{"cdr.csv", 218, 218 - 174, sums{"calls": "174"}}},
		},
		{
			"Cisco calls", "cucm", cisco,
			[]batch{{"cdr_*", 3, 0, sums{"calls": "3"}}, {"cmr_*", 6, 0, sums{"calls": "3", "all": "9"}}},
		},
		{"RADIUS as CSV", "radius-wba", accounting, []batch{{"accounting.csv", 395, 0, both}}},
		{
			"RADIUS detail", "radius-wba", detail,
			[]batch{{"detail-dl", 179, 0, download}, {"detail-ul", 395 - 179, 0, both}},
		},
		{
			"CloudEvents", "cloudevents", events + countEvents,
			[]batch{{"*.json", 8, 0, sums{"ids": "8", "times": "5", "subjects": "5"}}},
		},
		{
			"CloudEvents by id", "cloudevents",
			events + "\n  - dedup: {fields: [source, id], conflicts: first}" + countEvents,
			[]batch{{"*.json", 8, 7, sums{"ids": "1"}}},
		},
		{
			"NACHA records", "fixed-width-nacha", achLines, []batch{
				{"ppd-mixed*", 10, 0, nil}, {"2011*", 93, 0, nil}, {"ppd-debit*", 5, 0, sums{"records": "108"}},
			},
		},
		{"NACHA payments", "fixed-width-nacha", ach, []batch{
			// 51,010 of debits and 2 of credits more
			{"ppd-*", 4, 0, sums{"amount": "4000105.00"}}, {"2011*", 48, 0, sums{"amount": "4051117.00"}},
		}},
		{
			"TAP3", "tap3-libxfsx", tap,
			[]batch{{"tap_3_12_valid.ber", 4, 0, roaming}, {"tap_notification.ber", 0, 0, roaming}},
		},
		{"TAP3 of indefinite length", "tap3-libxfsx", tap, []batch{{"*_indef.ber", 4, 0, roaming}}},
		{"TAP3 with empty events", "tap3-asn1c", tap, []batch{{"*.ber", 5, 0, sums{"events": "5"}}}},
		// the file miscounts
		{"NRTRDE", "tap3-libxfsx", nrtrde, []batch{{"nrt_2_1.ber", 7, 0, sums{"events": "7", "stated": "10"}}}},
	} {
		t.Run(c.name, func(t *testing.T) {
			folder := testkit.PublicData(t, c.folder)
			check := func(h *harness) {
				h.Write(workflowFile, "name: public\npartition: {max_scale_factor: 3}\nforward: {to: out}\n"+
					"collect:\n  from: in\n  "+c.settings+"\n")
				for _, b := range c.batches {
					paths, err := filepath.Glob(filepath.Join(folder, b.file))
					h.Must(errors.Join(err, testkit.Expect(len(paths) > 0, "there is no %s", b.file)))
					for _, path := range paths {
						h.Write("in/"+filepath.Base(path), h.Read(path))
					}
					got := h.run()
					testkit.Equal(h, "read, duplicates and accepted",
						[3]int64{got.Read, got.Duplicates, got.Accepted}, [3]int64{b.read, b.duplicates, b.read - b.duplicates})
					h.checkSums(b.sums)
				}
			}
			// Formats end at the collector, so the rest would show nothing new on Kafka.
			if slices.Contains([]string{"nyc-taxi", "focus", "azure-llm", "asterisk"}, c.folder) {
				onBoth(t, check)
			} else {
				check(embedded(t))
			}
		})
	}
}

func TestCSVSpectrum(t *testing.T) {
	t.Parallel()
	folder := testkit.PublicData(t, "csv-spectrum")
	paths, _ := filepath.Glob(filepath.Join(folder, "csvs", "*.csv"))
	if len(paths) != 11 {
		t.Fatalf("found %d cases, want 11", len(paths))
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			h := embedded(t)
			name := strings.TrimSuffix(filepath.Base(path), ".csv")
			text := h.Read(path)
			if strings.HasSuffix(name, "_crlf") {
				text = strings.ReplaceAll(text, "\n", "\r\n")
			}
			h.Write("in/a.csv", text)
			h.Write(workflowFile, "name: spectrum\npartition: {max_scale_factor: 1}\ncollect: {from: in}\n"+
				"forward: {to: out, format: jsonl}\n")
			h.run()
			outputs := h.Glob("out/*.jsonl")
			testkit.Equal(h, "output files", len(outputs), 1)
			var want []map[string]string // a null is read as empty
			h.Must(json.Unmarshal([]byte(h.Read(filepath.Join(folder, "json", name+".json"))), &want))
			got := testkit.DecodeLines[map[string]string](h, h.Read(outputs[0]))
			h.Assert(reflect.DeepEqual(got, want), "%s gives %q, want %q", name, got, want)
		})
	}
}
