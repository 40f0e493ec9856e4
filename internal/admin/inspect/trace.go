package inspect

import (
	"errors"
	"math"
	"path"
	"path/filepath"
	"slices"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/record/tally"
	"example.com/weir/internal/storage/table"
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

// TracePage is a part of a Trace.
type TracePage struct {
	Trace
	Next string `json:"next,omitempty"`
}

// EmptyTrace has no input and no output yet.
func EmptyTrace(file string) *Trace {
	return &Trace{File: file, Inputs: []TracedInput{}, Outputs: []TracedOutput{}}
}

// Add adds the next page.
func (t *Trace) Add(page *TracePage) {
	t.Inputs = append(t.Inputs, page.Inputs...)
	t.Outputs = append(t.Outputs, page.Outputs...)
	t.IsInput, t.Rejected, t.OpenSessions = page.IsInput, page.Rejected, page.OpenSessions
	t.Partial = t.Partial || page.Partial
}

// TracedInput is an input file in one batch.
type TracedInput struct {
	Batch     uint64 `json:"batch"`
	Replay    bool   `json:"replay,omitempty"`
	Withdrawn string `json:"withdrawn,omitempty" jsonschema:"replaced or backed_out, if it no longer counts"`
	catalog.Input
}

// TracedOutput is an output file.
type TracedOutput struct {
	Batch uint64 `json:"batch"`
	tally.Output
}

// traceCursor is where a trace goes on.
type traceCursor struct {
	OfOutput bool
	Batch    uint64
	Index    uint32
	// Anchor is the output's batch, or else the latest so far that has read records of the input.
	Anchor uint64
}

// tracer fills one page.
type tracer struct {
	*TracePage
	catalog *catalog.Catalog
	limit   int
}

// Trace traces a file, given by its path or its name. A page has about limit inputs and outputs,
// as one batch's outputs stay together. The output that is traced is only on the first.
func (r *Reader) Trace(file, from string, limit int) (*TracePage, error) {
	t := tracer{&TracePage{Trace: *EmptyTrace(file)}, r.Catalog, limit}
	var at traceCursor
	err := decodeCursor(from, &at)
	if err == nil && from == "" {
		at, err = t.start()
	}
	if err != nil {
		return nil, err
	}
	if at.OfOutput {
		err = t.addInputs(at)
	} else {
		err = t.follow(at, fileMatcher(r.Plan, file))
	}
	if err == nil && from == "" && len(t.Inputs)+len(t.Outputs) == 0 && t.Rejected == "" {
		err = NotTraced(file)
	}
	return t.TracePage, err
}

// NotTraced is the error for a file that the audit does not have.
func NotTraced(file string) error {
	return notFound("%s is neither an input nor an output of any batch in the audit; `weir audit` lists them", file)
}

// start adds the output that the file is, if it is one.
func (t *tracer) start() (at traceCursor, _ error) {
	number, name, err := findOutput(t.catalog, t.File)
	if number == 0 || err != nil {
		return at, err
	}
	b, err := t.catalog.LoadBatch(number)
	if b == nil {
		return at, err
	}
	if i := slices.IndexFunc(b.Outputs, func(o tally.Output) bool { return o.Name == name }); i >= 0 {
		t.Outputs = append(t.Outputs, TracedOutput{number, b.Outputs[i]})
	}
	earliest, err := t.catalog.LoadBatch(b.Since)
	t.Partial = earliest == nil
	return traceCursor{OfOutput: true, Batch: b.Since, Anchor: number}, err
}

// addInputs adds those of the batches behind an output.
func (t *tracer) addInputs(at traceCursor) error {
	if at.Batch > at.Anchor {
		return ErrCursor
	}
	from := catalog.Place{Batch: at.Batch, Index: int(at.Index)}
	return t.catalog.EachFile(from, at.Anchor, func(place catalog.Place, f *catalog.File) error {
		if len(t.Inputs) == t.limit {
			at.Batch, at.Index = place.Batch, uint32(place.Index)
			t.Next = encodeCursor(at)
			return table.ErrStop
		}
		return t.addInput(place.Batch, f)
	})
}

func (t *tracer) addInput(number uint64, f *catalog.File) error {
	b, err := t.catalog.LoadBatch(number)
	if b == nil {
		return err
	}
	input := TracedInput{Batch: number, Replay: b.Begin.Replay, Input: f.Input()}
	if f.ReplacedBy != "" {
		input.Withdrawn = "replaced"
	} else if f.BackedOut {
		input.Withdrawn = "backed_out"
	}
	t.Inputs = append(t.Inputs, input)
	return nil
}

var errPageFull = errors.New("the page is full")

// follow adds, in the order of batches, each reading of an input and the outputs that it has fed.
func (t *tracer) follow(at traceCursor, is func(name string) bool) error {
	l := t.catalog
	t.IsInput, t.OpenSessions = true, l.Head.Held.Count()
	for name, f := range l.Rejected {
		if is(name) {
			t.Rejected = f.Reason
		}
	}
	from := catalog.Place{Batch: at.Batch, Index: int(at.Index)}
	err := l.EachInputLike(path.Clean(t.File), from, func(place catalog.Place, name string) error {
		if !is(name) {
			return nil
		}
		if err := t.addFed(&at, place.Batch-1); err != nil {
			return err
		}
		at.Batch, at.Index = place.Batch, uint32(place.Index)
		if t.room() <= 0 {
			return errPageFull
		}
		f, err := l.File(place)
		if err != nil {
			return err
		}
		at.Index++
		if f.Counts.Read > 0 {
			at.Anchor = place.Batch
		}
		return t.addInput(place.Batch, f)
	})
	if err == nil {
		err = t.addFed(&at, l.Head.Batch)
	}
	if errors.Is(err, errPageFull) {
		t.Next = encodeCursor(at)
		return nil
	}
	return err
}

func (t *tracer) room() int { return t.limit - len(t.Inputs) - len(t.Outputs) }

// addFed adds the outputs that the latest reading has fed, up to some batch. A batch
// that has records of an earlier reading goes back past this one too, so none is missed.
func (t *tracer) addFed(at *traceCursor, last uint64) error {
	if at.Anchor == 0 {
		return nil
	}
	most := min(max(t.room(), 0), math.MaxInt-1)
	numbers, err := t.catalog.Reaching(at.Anchor, at.Batch, last, most+1)
	if err != nil {
		return err
	}
	for i, number := range numbers {
		if i == most || t.room() <= 0 {
			if number > at.Batch {
				at.Batch, at.Index = number, 0
			}
			return errPageFull
		}
		b, err := t.catalog.LoadBatch(number)
		if err != nil {
			return err
		}
		if b == nil {
			continue // it has expired since the page before
		}
		t.Partial = t.Partial || b.Waiting > 0
		for _, output := range b.Outputs {
			t.Outputs = append(t.Outputs, TracedOutput{number, output})
		}
	}
	return nil
}

// findOutput returns the batch and the name of the output that a user means, or 0. It may have been
// moved since, so its name alone will do, but among files of one name the folders decide.
func findOutput(l *catalog.Catalog, file string) (batch uint64, name string, err error) {
	file, _ = filepath.Abs(file) // fails only with no working directory
	rival := ""
	most := 0
	consider := func(batchOfOutput uint64, other string) {
		if n := sharedEnding(other, file); n > most {
			most, batch, name, rival = n, batchOfOutput, other, ""
		} else if n == most && other != name && rival == "" {
			rival = other
		}
	}
	err = l.EachOutputLike(file, func(at catalog.Place, name string) error {
		consider(at.Batch, name)
		return nil
	})
	if err != nil || batch == 0 {
		return 0, "", err
	}
	err = l.EachInputLike(file, catalog.Place{}, func(_ catalog.Place, name string) error {
		consider(0, name)
		return nil
	})
	if err == nil && batch != 0 && rival != "" {
		err = errs.Newf(errs.ErrMistake,
			"%s could be %s or %s; give its folder too", catalog.BaseName(file), name, rival)
	}
	return batch, name, err
}

// sharedEnding counts the parts that two paths end in alike.
func sharedEnding(a, b string) (n int) {
	for ; catalog.BaseName(a) == catalog.BaseName(b) && catalog.BaseName(a) != ""; n++ {
		cut := len(catalog.BaseName(a)) + 1
		a, b = a[:max(0, len(a)-cut)], b[:max(0, len(b)-cut)]
	}
	return n
}
