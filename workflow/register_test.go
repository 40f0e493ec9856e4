package workflow_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/quagmt/udecimal"

	"example.com/weir/internal/record/registry"
	"example.com/weir/internal/testkit"
	"example.com/weir/workflow"
)

var everyType = []workflow.Field{
	{Name: "s", Type: workflow.String}, {Name: "i", Type: workflow.Int}, {Name: "d", Type: workflow.Decimal},
	{Name: "f", Type: workflow.Float}, {Name: "b", Type: workflow.Bool}, {Name: "t", Type: workflow.Timestamp},
}

// misbehave does to a record what its s says, and otherwise hands every value back.
func misbehave(r workflow.Record) error {
	switch r["s"] {
	case "error":
		return errors.New("no tariff")
	case "nil map":
		var m map[string]int
		m["x"]++ //nolint:staticcheck // the panic is the point
	case "float for decimal":
		r["d"] = 0.1
	case "nan":
		r["f"] = math.NaN()
	case "bytes":
		r["s"] = "\xff"
	case "compute":
		r["i"], r["d"], r["t"] = 7, r["d"].(udecimal.Decimal).Mul64(3), r["t"].(time.Time).In(time.FixedZone("", 3600)).Add(time.Hour)
		delete(r, "b")
	}
	return nil
}

// splitByMinute fails at a call's fourth minute, when it has emitted three.
func splitByMinute(in workflow.Record, emit func(workflow.Record)) error {
	for minute, left := 1, in["seconds"].(int64); left > 0; minute, left = minute+1, left-60 {
		if minute == 4 {
			return errors.New("too long")
		}
		emit(workflow.Record{"minute": minute, "seconds": min(left, 60)})
	}
	return nil
}

type span struct{ Low, High int64 }

func init() {
	workflow.RegisterStep("misbehave", func(settings map[string]string) (workflow.Step, error) {
		switch settings["when"] {
		case "error":
			return workflow.Step{}, errors.New("bad settings")
		case "panic":
			panic("worse settings")
		case "empty":
			return workflow.Step{}, nil
		}
		return workflow.Step{Reads: everyType, Writes: everyType, Run: misbehave}, nil
	})
	workflow.RegisterStep("minutes", func(map[string]string) (workflow.Step, error) {
		return workflow.Step{
			Reads:  []workflow.Field{{Name: "seconds", Type: workflow.Int}},
			Writes: []workflow.Field{{Name: "minute", Type: workflow.Int}, {Name: "seconds", Type: workflow.Int}},
			Emit:   splitByMinute,
		}, nil
	})
	workflow.RegisterAggregator("spread", workflow.Aggregator[span]{
		Result: workflow.Int,
		Start: func(value any) (span, error) {
			if value == int64(-1) {
				panic("in Start")
			}
			return span{value.(int64), value.(int64)}, nil
		},
		Merge: func(a, b span) span {
			if a.Low == -2 || b.Low == -2 {
				panic("in Merge")
			}
			return span{min(a.Low, b.Low), max(a.High, b.High)}
		},
		Finish: func(h span) any {
			if h.Low == -3 {
				panic("in Finish")
			}
			return h.High - h.Low
		},
	})
	workflow.RegisterFormat("words", func(file io.Reader, emit func(workflow.Record) error) error {
		words := bufio.NewScanner(file)
		words.Split(bufio.ScanWords)
		for words.Scan() {
			if words.Text() == "panic" {
				panic("in Read")
			}
			if err := emit(workflow.Record{"word": words.Text(), "price": udecimal.MustParse("0.15"), "at": time.Unix(0, 0)}); err != nil {
				return err
			}
		}
		return words.Err()
	})
}

const typedWorkflow = `
name: w
partition: {max_scale_factor: 1}
collect: {from: in, fields: {i: int, d: decimal, f: float, b: bool, t: timestamp}}
steps:
  - misbehave: {}
forward: {to: out}
`

func TestAStepRejectsOnlyTheRecordThatItFailsOn(t *testing.T) {
	t.Parallel()
	h := newHarness(t, typedWorkflow)
	const extremes = ",-9223372036854775808,-1234567890123456789.1234567890123456780,1e-300,true,2024-03-01T10:00:00.123456789Z"
	h.Write("in/a.csv", "s,i,d,f,b,t\nerror,,,,,\nnil map,,,,,\nfloat for decimal,,,,,\nnan,,,,,\nbytes,,,,,\n"+
		",,,,,2024-03-01\n"+
		"compute,1,0.15,0.5,true,2024-03-01\n"+`" 0046 "`+extremes+"\n")
	h.run()
	h.WantRows("out", ",,,,,2024-03-01T00:00:00Z", "compute,7,0.45,0.5,,2024-03-01T01:00:00Z", " 0046 "+extremes)
	h.wantRejects(
		"in/a.csv:2: misbehave: no tariff",
		"in/a.csv:3: misbehave: panic: assignment to entry in nil map",
		"in/a.csv:4: misbehave: d: a Go float64 does not stand for the type decimal",
		`in/a.csv:5: misbehave: f: NaN is out of range for a float`,
		"in/a.csv:6: misbehave: s: the text is not UTF-8",
	)
}

func TestAStepThatCannotStartIsAMistakeInTheFile(t *testing.T) {
	t.Parallel()
	h := newHarness(t, typedWorkflow)
	for want, edit := range map[string][2]string{
		"misbehave: bad settings":          {"{}", "{when: error}"},
		"misbehave: panic: worse settings": {"{}", "{when: panic}"},
		"a Run or an Emit function":        {"{}", "{when: empty}"},
		"reads i as an int":                {"i: int, ", ""},
		`nearest valid key is "misbehave"`: {"misbehave", "misbehaves"},
	} {
		err := h.load(strings.Replace(typedWorkflow, edit[0], edit[1], 1))
		if !workflow.IsMistake(err) || !strings.Contains(err.Error(), "w.yaml:6: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q on line 6", err, want)
		}
	}
	h.Must(h.load(strings.Replace(typedWorkflow, "misbehave: {}", "misbehave:", 1)))
}

func TestAnAggregatorKeepsItsStateThroughRestartsAndARescale(t *testing.T) {
	t.Parallel()
	for name, closing := range map[string]string{"windows": "window: 1mo", "sessions": "close: {idle: 9d}"} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t, `
name: w
partition: {max_scale_factor: 2}
collect: {from: in, fields: {ts: timestamp, n: int}}
steps:
  - aggregate: {by: key, time_field: ts, `+closing+`, values: {records: count(), spread: spread(n)}}
forward: {to: out, columns: [key, records, spread]}
`)
			h.Write("in/a.csv", "key,ts,n\na,2024-03-02,10\na,2024-03-02,-1\nmerge,2024-03-02,-2\n"+
				"finish,2024-03-02,-3\nnone,2024-03-02,\n")
			h.run()
			h.Must(h.Rescale(t.Context(), h.options(), 3))
			h.Write("in/b.csv", "key,ts,n\na,2024-03-03,3\na,2024-03-01,\nmerge,2024-03-03,1\n")
			h.run()
			_, err := h.Flush(t.Context(), h.options())
			h.Must(err)
			h.WantRows("out", "a,3,7", "none,1,")
			h.wantRejects("in/a.csv:3: spread: panic: in Start", "spread: panic: in Merge", "spread: panic: in Finish")
		})
	}
}

func TestAFormatThatPanicsRejectsOnlyItsFile(t *testing.T) {
	t.Parallel()
	h := newHarness(t, `
name: w
partition: {max_scale_factor: 1}
collect: {from: in, format: words, fields: {word: int, price: decimal, at: timestamp}}
forward: {to: out, columns: [word, price, at]}
`)
	h.Write("in/a.bin", strings.Repeat("1 ", 50_000)+"panic")
	h.Write("in/b.bin", "2 three")
	h.run()
	h.Must(h.Correct(t.Context(), h.options(), map[string][]byte{"b1f1-2": []byte(`{"word": 3, "price": 1, "at": null}`)}, ""))
	_, _, err := h.Replay(t.Context(), h.options(), workflow.Filter{}, "")
	h.Must(err)

	// A file that has grown is read from where it ended.
	h.Write("in/b.bin", "2 three 4")
	h.run()
	h.WantRows("out", "2,0.15,1970-01-01T00:00:00Z", "3,1,", "4,0.15,1970-01-01T00:00:00Z")
	h.wantRejects("in/a.bin: panic: in Read")
}

func TestANameCanBeRegisteredOnce(t *testing.T) {
	t.Parallel()
	for name, register := range map[string]func(){
		"a built-in step":   func() { workflow.RegisterStep("filter", network) },
		"a registered step": func() { workflow.RegisterStep("misbehave", network) },
		"mixed case":        func() { workflow.RegisterStep("Mixed-Case", network) },
		"a built-in format": func() { workflow.RegisterFormat("parquet", nil) },
	} {
		func() {
			defer func() {
				if recover() == nil {
					t.Errorf("%s was accepted", name)
				}
			}()
			register()
		}()
	}
}

// refusalOf returns why an aggregator whose state is an S is not registered. Its name is taken in any case.
func refusalOf[S any]() (reason string) {
	defer func() { reason = fmt.Sprint(recover()) }()
	workflow.RegisterAggregator("sum", workflow.Aggregator[S]{
		Result: workflow.Int,
		Start:  func(any) (state S, _ error) { return state, nil },
		Merge:  func(a, _ S) S { return a },
		Finish: func(S) any { return 0 },
	})
	return ""
}

func TestNoPartOfAnAggregatorsStateIsLostInSilence(t *testing.T) {
	type mean struct {
		Count int64
		total int64 //nolint:unused // it is there to be refused
	}
	if got := refusalOf[map[string][]*mean](); !strings.Contains(got, "would lose the field total") {
		t.Errorf("an unexported field: %s", got)
	}
	type whole struct {
		span
		Total udecimal.Decimal
		At    time.Time
		Next  *whole
	}
	if got := refusalOf[whole](); !strings.Contains(got, "is taken") {
		t.Errorf("a state that JSON holds whole: %s", got)
	}
	spread := registry.Functions.Get("spread")
	if _, err := spread.Decode([]byte(`{"Low": 1, "Highest": 9}`)); err == nil {
		t.Error("a state with a renamed field was read")
	}
}

func TestAStepCanEmitSeveralRecords(t *testing.T) {
	t.Parallel()
	h := newHarness(t, `name: w
collect: {from: in, settle: 0s, fields: {seconds: int}}
audit: {totals: [seconds]}
steps: [dedup: {fields: [id]}, minutes: {}]
forward: {to: out}`)
	h.Write("in/a.csv", "id,seconds\na,130\na,130\nb,0\nc,200\nd,60\n")
	summary := h.run()
	summary.OutputFiles = 0
	testkit.Equal(h, "summary", summary, workflow.Summary{Files: 1, Read: 5, Filtered: 1, Rejected: 1, Duplicates: 1, Accepted: 2, Written: 4})
	h.WantRows("out", "a,60,1", "a,60,2", "a,10,3", "d,60,1")
	h.wantRejects("in/a.csv:5: minutes: too long")
	audit, err := h.Audit(h.Context(), h.options(), 1)
	h.Must(err)
	testkit.Equal(h, "seconds written", audit.Batches[0].Totals[0].Written.String(), "190")
}
