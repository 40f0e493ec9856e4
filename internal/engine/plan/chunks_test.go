package plan

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/weir/internal/formats/parse"
	"example.com/weir/internal/record"
	"example.com/weir/internal/record/tally"
	"example.com/weir/internal/steps"
	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/chunktest"
)

const messyWorkflow = `name: w
collect:
  from: in
  null_values: [NULL, "0"]
  fields: {at: timestamp, seconds: int, cost: decimal, cents: {type: decimal, implied_places: 2}, who: {required: true}}
steps:
  - filter: result != "BUSY" and seconds != 13
  - route: {when: seconds > 3000, to: long, copy: true}
  - route: {when: who == "test", to: tests}
  - validate: [{condition: seconds >= 0, reason: negative}]
  - lookup:
      file: rates.csv
      prefix: {prefix: 'trim_prefix(called, "+")'}
      fields: {zone: string, rate: decimal, step: int}
  - lookup:
      file: plans.csv
      match: {who: who}
      range: {value: at, from: since}
      fields: {discount: decimal}
      missing: keep
  - map:
      billed: ceil(seconds / step) * step
      charge: round(billed / 60 * rate * (1 - (discount ?? 0)), 4) + cost
      label: upper(zone) + "-" + string(cents)
  - tiers: {quantity: billed, as: tiered, prices: [{up_to: 60, price: 0.5}, {price: 0.25}]}
  - aggregate: {by: [label], time_field: at, window: 1d, values: {charge: sum(charge), tiered: sum(tiered)}}
forward: {to: out}
`

var messyCells = [][]string{ // the first two of each are the usual ones
	{"2026-03-01T10:00:00Z", "2026-03-02 23:59:59", "2026-03-01T24:00:00Z", "2026-02-30T00:00:00Z", "2026/3/1", "", "2099-01-01", "2026-03-01T10:00:00.25+01:00"},
	{"61", "3599", "13", "-5", "0", " 7 ", "1.0", "1.5", "x", "", "123456789012", "NULL", "1e2"},
	{"0.25", "12", "-0.001", ".5", "5.", "1,5", "", "0.12345678901234567890123", "99999999999999999999.5"},
	{"1250", "7", "12.5", ""},
	{"ann", "bob", "test", "", " ann", "NULL", "eve"},
	{"OK", "FINE", "BUSY", ""},
	{"+46701", "+4420", "+1", "+", "", "999", "+47"},
}

var messyColumns = []string{"at", "seconds", "cost", "cents", "who", "result", "called"}

func messyText(r *rand.Rand, kind string) string {
	var text strings.Builder
	if kind == "csv" {
		text.WriteString(strings.Join(messyColumns, ",") + "\n")
	}
	for range 2500 {
		var row []string
		for i, cells := range messyCells {
			cell := cells[r.IntN([]int{2, len(cells)}[r.IntN(6)/5])]
			switch {
			case kind == "csv":
				row = append(row, cell)
			case r.IntN(40) == 0:
			case json.Valid([]byte(cell)):
				row = append(row, fmt.Sprintf("%q:%s", messyColumns[i], cell))
			default:
				row = append(row, fmt.Sprintf("%q:%q", messyColumns[i], cell))
			}
		}
		if kind == "csv" {
			text.WriteString(strings.Join(row, ",") + "\n")
		} else {
			text.WriteString("{" + strings.Join(row, ",") + "}\n")
		}
	}
	return text.String()
}

func describe(line int64, o steps.Outcome, row []record.Value) string {
	shown := fmt.Sprintf("line %d: fate %d, routes %b, %v", line, o.Fate, o.Routes, o.Reason)
	for i := 0; o.Fate != tally.Rejected && i < len(row); i++ {
		shown += "; " + chunktest.Show(row[i])
	}
	return shown
}

// messyRun is one text, ready to be taken through a plan's first segment in either way.
type messyRun struct {
	plan    *Plan
	env     *steps.Env
	binding *parse.Binding
	scanner func() *parse.Scanner
}

func (r messyRun) byRow() (all []string) {
	funcs := steps.Start(r.plan.Segments[0].Steps, r.env)
	for s := r.scanner(); s.Scan(); {
		row, o := make([]record.Value, r.plan.FirstExtra()), steps.Outcome{Reason: s.Err}
		if o.Reason == nil {
			o.Reason = r.binding.Parse(s.Cells, row)
		}
		if o.Reason != nil {
			o.Fate = tally.Rejected
		}
		steps.Run(funcs, row, &o)
		all = append(all, describe(s.Line, o, row))
	}
	return all
}

// byColumn also packs each chunk, in two lots, and unpacks it.
func (r messyRun) byColumn(t *testing.T, size int) (all []string) {
	width := r.plan.FirstExtra()
	runner, records := steps.NewRunner(r.plan.Segments[0].Steps, r.env), parse.NewRecords(r.binding, size)
	c, unpacked, row := record.NewChunk(width), record.NewChunk(width), make([]record.Value, width)
	var packer record.Packer
	var slots []int
	for slot := range width {
		slots = append(slots, slot)
	}
	for s := r.scanner(); s.ScanInto(records); records.Reset() {
		c.Reset(records.Len)
		c.Len = copy(c.Lines, records.Lines[:records.Len])
		c.Clear(0, width)
		outcomes, failed := make([]steps.Outcome, c.Len), r.binding.ParseAll(records, c, nil)
		for _, i := range failed {
			one := records.At(int(i))
			if one.Err == nil {
				one.Err = r.binding.Parse(one.Cells, row)
			}
			outcomes[i] = steps.Outcome{Fate: tally.Rejected, Reason: one.Err}
		}
		runner.Run(c, c.All().Without(failed, slices.Clone(c.All())[:0]), outcomes)

		unpacked.Reset(c.Len)
		packer.Measure(c, c.All(), slots)
		for lot := range slices.Chunk(c.All(), c.Len/2+1) {
			rest, err := unpacked.Unpack(packer.Append(nil, lot), slots)
			testkit.Must(t, err)
			testkit.Equal(t, "the bytes left", len(rest), 0)
		}
		for i := range unpacked.Len {
			unpacked.Load(i, row)
			all = append(all, describe(unpacked.Lines[i], outcomes[i], row))
		}
	}
	return all
}

func TestColumnsEqualRowsOnMessyInput(t *testing.T) {
	folder := testkit.NewFolder(t)
	folder.Write("w.yaml", messyWorkflow)
	folder.Write("rates.csv", "prefix,zone,rate,step\n46,se,0.03,60\n4670,mobile,0.125,1\n44,uk,1,30\n47,no,,1\n1,us,0.5,0\n")
	folder.Write("plans.csv", "who,since,discount\nann,2026-01-01,0.1\nann,2026-03-02,0.25\neve,2027-01-01,1\n")
	p, err := Load(folder.Path("w.yaml"))
	testkit.Must(t, err)
	r := messyRun{plan: p, env: &steps.Env{Clock: time.Date(2026, 4, 1, 0, 0, 0, 0, time.UTC)}}
	for _, reference := range p.References {
		table, err := reference.Now(t.Context())
		testkit.Must(t, err)
		r.env.References = append(r.env.References, table)
	}
	reasons := map[string]bool{}
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 0))
		settings := parse.SettingsFor(&p.Collect.Format, p.Fields)
		settings.Kind = []string{"csv", "jsonl"}[seed%2]
		text := messyText(random, settings.Kind)
		layout, blocks, err := parse.Prescan(strings.NewReader(text), settings, 0)
		testkit.Must(t, err)
		r.binding, err = parse.Bind(&layout, &p.Collect.Format, p.Fields)
		testkit.Must(t, err)
		r.scanner = func() *parse.Scanner {
			s := parse.NewScanner(&layout, settings.MaxRecordBytes)
			s.Reset(blocks[0], []byte(text[blocks[0].Offset:]))
			return s
		}
		got, want := r.byColumn(t, []int{record.ChunkRows, 1 + random.IntN(100)}[seed/2%2]), r.byRow()
		testkit.Equal(t, "the records", len(got), len(want))
		for i := range want {
			testkit.Equal(t, fmt.Sprint("with seed ", seed, " a record"), got[i], want[i])
			_, outcome, _ := strings.Cut(want[i], ": ")
			reasons[outcome[:min(len(outcome), 32)]] = true
		}
	}
	testkit.Equal(t, "there are many kinds of outcome", len(reasons) > 15, true)
}
