package inspect

import (
	"path/filepath"
	"slices"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/record/tally"
)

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
	catalog.Input
}

// TracedOutput is an output file.
type TracedOutput struct {
	Batch uint64 `json:"batch"`
	tally.Output
}

// Trace traces a file, given by its path or its name.
func (r *Reader) Trace(file string) (*Trace, error) {
	t := &Trace{File: file, Inputs: []TracedInput{}, Outputs: []TracedOutput{}}
	output, err := findOutput(r.Catalog, file)
	if err == nil && output != nil {
		since := r.Catalog.Batch(output.Batch).Since
		t.Outputs, t.Partial = append(t.Outputs, *output), r.Catalog.Batch(since) == nil
		err = t.addInputs(r.Catalog, since, output.Batch, func(string) bool { return true })
	} else if err == nil {
		err = t.follow(r.Catalog, fileMatcher(r.Plan, file))
	}
	if err == nil && len(t.Inputs)+len(t.Outputs) == 0 && t.Rejected == "" {
		err = NotTraced(file)
	}
	return t, err
}

// NotTraced is the error for a file that the audit does not have.
func NotTraced(file string) error {
	return notFound("%s is neither an input nor an output of any batch in the audit; `weir audit` lists them", file)
}

func (t *Trace) follow(l *catalog.Catalog, is func(name string) bool) error {
	t.IsInput, t.OpenSessions = true, l.Head.Held.Count()
	for name, f := range l.Rejected {
		if is(name) {
			t.Rejected = f.Reason
		}
	}
	err := t.addInputs(l, 0, l.Head.Batch, is)
	for _, b := range l.Batches {
		contributed := func(in TracedInput) bool { return in.Read > 0 && b.Since <= in.Batch && in.Batch <= b.Number }
		if slices.ContainsFunc(t.Inputs, contributed) {
			t.Partial = t.Partial || b.Waiting > 0
			for _, output := range b.Outputs {
				t.Outputs = append(t.Outputs, TracedOutput{b.Number, output})
			}
		}
	}
	return err
}

// findOutput returns the output that a user means, or nil. It may have been moved since,
// so its name alone will do, but among files of one name the folders decide.
func findOutput(l *catalog.Catalog, file string) (found *TracedOutput, err error) {
	file, _ = filepath.Abs(file) // fails only with no working directory
	var closest []string
	most := 1
	consider := func(name string, output *TracedOutput) {
		if n := sharedEnding(name, file); n > most || (n == most && closest == nil) {
			most = n
			closest = []string{name}
			found = output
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
		var inputs []*catalog.File
		inputs, err = l.Files(l.Batches[i].Number)
		for _, input := range inputs {
			consider(input.Name, nil)
		}
	}
	if err == nil && found != nil && len(closest) > 1 {
		err = errs.Newf(
			errs.ErrMistake,
			"%s could be %s or %s; give its folder too",
			baseName(file),
			closest[0],
			closest[1],
		)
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

func (t *Trace) addInputs(l *catalog.Catalog, first, last uint64, picks func(name string) bool) error {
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
