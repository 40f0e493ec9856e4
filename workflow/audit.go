package workflow

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"example.com/weir/internal/account"
	"example.com/weir/internal/ledger"
)

// Manifest is a batch's files, counts and checksums.
type Manifest = ledger.Manifest

// Action is an operator's correction, replay or write-off of some rejects, or their expiry.
type Action = ledger.Action

// Audit is the account of the batches that are still kept.
type Audit struct {
	Workflow string      `json:"workflow"`
	Batches  []*Manifest `json:"batches"`
	Actions  []*Action   `json:"actions"`
	Gaps     []Gap       `json:"gaps"`
	// OpenRejects, of those batches, are neither replayed nor written off.
	OpenRejects int64 `json:"open_rejects"`
	// RejectedFiles could not be read, and so are in no batch.
	RejectedFiles []string `json:"rejected_files"`
}

// Gap is a run of sequence numbers that no file has had.
type Gap struct {
	Series string `json:"series,omitempty"`
	First  int64  `json:"first"`
	Last   int64  `json:"last"`
	Batch  uint64 `json:"batch"` // that showed it
}

// Audit returns the audit of one batch, or with 0, of all.
func (w *Workflow) Audit(ctx context.Context, o Options, batch uint64) (*Audit, error) {
	a := &Audit{w.Name(), []*Manifest{}, []*Action{}, []Gap{}, 0, []string{}}
	picks := func(number uint64) bool { return batch == 0 || number == batch }
	return a, w.readLedger(ctx, o, func(_ *deployment, l *ledger.Ledger) error {
		if batch != 0 && l.Batch(batch) == nil {
			return mistake(fmt.Errorf("there is no batch %d in the audit; the latest is %d", batch, l.Head.Batch))
		}
		for _, b := range l.Batches {
			if picks(b.Number) {
				a.OpenRejects += b.OpenRejects()
				m, err := l.Manifest(w.Name(), b)
				if a.Batches = append(a.Batches, m); err != nil {
					return err
				}
			}
		}
		for _, name := range slices.Sorted(maps.Keys(l.Series)) {
			for _, g := range l.Series[name].Gaps {
				if s := l.Series[name]; picks(g.Batch) {
					a.Gaps = append(a.Gaps, Gap{name, s.Shown(g.First), s.Shown(g.Last), g.Batch})
				}
			}
		}
		a.RejectedFiles = append(a.RejectedFiles, slices.Sorted(maps.Keys(l.Rejected))...)
		return l.EachAction(func(action *Action) error {
			if picks(action.Batch) || slices.Contains(action.Of, batch) {
				a.Actions = append(a.Actions, action)
			}
			return nil
		})
	})
}

// Trace is what an input file became, or what an output file came from. It goes by
// batch: any input of a batch may have had a part in any row that the batch fed.
type Trace struct {
	File    string         `json:"file"`
	IsInput bool           `json:"is_input"`
	Inputs  []TracedInput  `json:"inputs"`
	Outputs []TracedOutput `json:"outputs"`
	// Rejected is why the file could not be read when it was last tried.
	Rejected string `json:"rejected,omitempty"`
	// OpenSessions may hold more of an input's records.
	OpenSessions int64 `json:"open_sessions"`
	// Partial means that some of the batches have left the audit, or are not finished.
	Partial bool `json:"partial,omitempty"`
}

// TracedInput is an input file in one batch.
type TracedInput struct {
	Batch  uint64 `json:"batch"`
	Replay bool   `json:"replay,omitempty"`
	ledger.Input
}

// TracedOutput is an output file.
type TracedOutput struct {
	Batch uint64 `json:"batch"`
	account.Output
}

// Trace traces a file, given by its path or its name.
func (w *Workflow) Trace(ctx context.Context, o Options, file string) (*Trace, error) {
	t := &Trace{File: file, Inputs: []TracedInput{}, Outputs: []TracedOutput{}}
	is := w.namesFile(file)
	err := w.readLedger(ctx, o, func(_ *deployment, l *ledger.Ledger) error {
		if output, err := findOutput(l, file); err != nil {
			return err
		} else if output != nil {
			since := l.Batch(output.Batch).Since
			t.Outputs, t.Partial = append(t.Outputs, *output), l.Batch(since) == nil
			return t.addInputs(l, since, output.Batch, func(string) bool { return true })
		}
		t.IsInput, t.OpenSessions = true, l.Head.Held.Count()
		for name, f := range l.Rejected {
			if is(name) {
				t.Rejected = f.Reason
			}
		}
		err := t.addInputs(l, 0, l.Head.Batch, is)
		for _, b := range l.Batches {
			if slices.ContainsFunc(t.Inputs, func(in TracedInput) bool { return in.Read > 0 && b.Since <= in.Batch && in.Batch <= b.Number }) {
				t.Partial = t.Partial || b.Waiting > 0
				for _, output := range b.Outputs {
					t.Outputs = append(t.Outputs, TracedOutput{b.Number, output})
				}
			}
		}
		return err
	})
	if err == nil && len(t.Inputs)+len(t.Outputs) == 0 && t.Rejected == "" {
		err = mistake(fmt.Errorf("%s is neither an input nor an output of any batch in the audit; `weir audit` lists them", file))
	}
	return t, err
}

// findOutput returns the output that a user means, or nil. It may have been moved since,
// so its name alone will do, but among files of one name the folders decide.
func findOutput(l *ledger.Ledger, file string) (found *TracedOutput, err error) {
	file, _ = filepath.Abs(file) // fails only with no working directory
	var closest []string
	most := 1
	consider := func(name string, output *TracedOutput) {
		if n := sharedEnding(name, file); n > most || (n == most && closest == nil) {
			most, closest, found = n, []string{name}, output
		} else if n == most && !slices.Contains(closest, name) {
			closest = append(closest, name)
		}
	}
	for _, b := range l.Batches {
		for _, output := range b.Outputs {
			consider(output.Name, &TracedOutput{b.Number, output})
		}
	}
	for i := 0; err == nil && found != nil && i < len(l.Batches); i++ {
		var inputs []*ledger.File
		inputs, err = l.Files(l.Batches[i].Number)
		for _, input := range inputs {
			consider(input.Name, nil)
		}
	}
	if err == nil && found != nil && len(closest) > 1 {
		err = mistake(fmt.Errorf("%s could be %s or %s; give its folder too", baseName(file), closest[0], closest[1]))
	}
	return found, err
}

// sharedEnding counts the parts that two paths end in alike.
func sharedEnding(a, b string) (n int) {
	for ; baseName(a) == baseName(b) && baseName(a) != ""; n++ {
		cut := len(baseName(a)) + 1
		a, b = a[:max(0, len(a)-cut)], b[:max(0, len(b)-cut)]
	}
	return n
}

func (t *Trace) addInputs(l *ledger.Ledger, first, last uint64, picks func(name string) bool) error {
	for _, b := range l.Batches {
		if b.Number < first || b.Number > last {
			continue
		}
		m, err := l.Manifest("", b)
		if err != nil {
			return err
		}
		for _, input := range m.Inputs {
			if picks(input.Name) {
				t.Inputs = append(t.Inputs, TracedInput{b.Number, b.Begin.Replay, input})
			}
		}
	}
	return nil
}
