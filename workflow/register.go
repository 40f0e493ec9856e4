package workflow

import (
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json"

	"example.com/weir/internal/record"
	"example.com/weir/internal/record/registry"
	"example.com/weir/profiles"
)

// Field is a field that a step reads or writes.
type Field struct {
	Name string
	Type Type
}

// Step is a step of your own.
type Step struct {
	Reads, Writes []Field
	// Run gets the fields in Reads, and sets those in Writes. An error or a panic
	// rejects the record, and ErrFiltered drops it.
	//
	// Run is called from many goroutines at once, for duplicates too, and again
	// after a crash. It must have no side effect, and depend only on the record.
	Run func(Record) error
}

// ErrFiltered is what a step returns to drop a record, as a filter would.
var ErrFiltered = errors.New("filtered")

// RegisterStep makes a step available to workflow files. Configure gets the
// settings that a file gives it, and its error is shown as a mistake on that line.
//
// Register before Load, and alike in every collector and worker. Like the other
// Register functions, it panics if the name is taken or is not in snake_case.
func RegisterStep(name string, configure func(settings map[string]string) (Step, error)) {
	register(&registry.Steps, name, profiles.StepNames(), func(settings map[string]string) (*registry.Step, error) {
		s, err := configure(settings)
		step := &registry.Step{Run: s.run}
		for _, f := range s.Reads {
			step.Reads = append(step.Reads, registry.Field(f))
		}
		for _, f := range s.Writes {
			step.Writes = append(step.Writes, registry.Field(f))
		}
		if err == nil && (s.Run == nil || slices.ContainsFunc(slices.Concat(s.Reads, s.Writes), func(f Field) bool { return f.Type == record.Null })) {
			err = errors.New("the step needs a Run function, and a Type for each field")
		}
		return step, err
	})
}

func (s Step) run(in, out []record.Value) (keep bool, err error) {
	r := make(Record, len(in)+len(out))
	for i, f := range s.Reads {
		r[f.Name] = in[i].Any()
	}
	if err := s.Run(r); errors.Is(err, ErrFiltered) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	for i, f := range s.Writes {
		if out[i], err = engineValue(r[f.Name], f.Type); err != nil {
			return false, fmt.Errorf("%s: %w", f.Name, err)
		}
	}
	return true, nil
}

// Aggregator is an aggregate function of your own, whose state is an S.
//
// States are stored as JSON, across batches, restarts and rebalances. They merge
// in any order and any grouping, which must not change the result.
type Aggregator[S any] struct {
	Result Type
	// Start returns the state of one value, which is never nil. An error or a panic rejects the record.
	Start func(value any) (S, error)
	// Merge joins two states, and may change either. A panic here or in Finish rejects the row.
	Merge  func(a, b S) S
	Finish func(S) any
}

// RegisterAggregator makes a function available to an aggregate's values.
// It also panics if S has a field that JSON would not store.
func RegisterAggregator[S any](name string, a Aggregator[S]) {
	if a.Result == record.Null || a.Start == nil || a.Merge == nil || a.Finish == nil {
		panic("workflow: the aggregator " + name + " needs all of its fields")
	}
	if field := unstoredField(reflect.TypeFor[S](), map[reflect.Type]bool{}); field != "" {
		panic(fmt.Sprintf("workflow: the aggregator %s would lose the field %s, as its state is stored as JSON; "+
			"export the field, or tag it `json:\"-\"` if it need not last", name, field))
	}
	register(&registry.Functions, name, profiles.Functions(), &registry.Function{
		Type: a.Result,
		Start: func(v record.Value) ([]byte, error) {
			state, err := a.Start(v.Any())
			if err != nil {
				return nil, err
			}
			return json.Marshal(state)
		},
		Decode: func(encoded []byte) (any, error) {
			var state S
			// or a renamed field would start again at zero
			err := json.Unmarshal(encoded, &state, json.RejectUnknownMembers(true))
			return state, err
		},
		Merge:  func(x, y any) any { return a.Merge(x.(S), y.(S)) },
		Encode: func(state any) ([]byte, error) { return json.Marshal(state) },
		Result: func(state any) (record.Value, error) { return engineValue(a.Finish(state.(S)), a.Result) },
	})
}

// RegisterFormat makes an input format available as collect.format.
//
// Read calls emit for each record of a file, and returns at once if that fails. It is
// called more than once for a file, and must give the same records each time. An
// error or a panic rejects the whole file. Records are typed by collect.fields, and
// a reject's line is its number in the file.
func RegisterFormat(name string, read func(file io.Reader, emit func(Record) error) error) {
	register(&registry.Formats, name, profiles.FormatNames(), func(file io.Reader, lines io.Writer) error {
		return read(file, func(r Record) error {
			line, err := json.Marshal(r, json.Deterministic(true))
			if err == nil {
				_, err = lines.Write(append(line, '\n'))
			}
			return err
		})
	})
}

var validName = regexp.MustCompile(`^[a-z][a-z0-9_]*$`)

func register[T any](registry *registry.Registry[T], name string, builtIn []string, thing T) {
	if !validName.MatchString(name) || slices.Contains(builtIn, name) || !registry.Add(name, thing) {
		panic(fmt.Sprintf("workflow: the name %q is taken, or is not in snake_case", name))
	}
}
