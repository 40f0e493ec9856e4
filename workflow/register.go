package workflow

import (
	"cmp"
	"errors"
	"fmt"
	"io"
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
	// Emit, in place of Run, makes any number of records of one, as the explode step does.
	// It calls emit with the fields in Writes for each, and they all keep the record's other
	// fields. A record that makes none is filtered, and an error rejects it whole.
	Emit func(in Record, emit func(Record)) error
}

// ErrFiltered is what a step returns to drop a record, as a filter would.
var ErrFiltered = errors.New("filtered")

// RegisterStep makes a step available to workflow files. Configure gets the
// settings that a file gives it, and its error is shown as a mistake on that line.
//
// Register before [Load], and alike in every collector and worker. Like the other
// Register functions, it panics if the name is taken or is not in snake_case.
func RegisterStep(name string, configure func(settings map[string]string) (Step, error)) {
	register(&registry.Steps, name, profiles.StepNames(), func(settings map[string]string) (*registry.Step, error) {
		s, err := configure(settings)
		if err != nil {
			return nil, err
		}
		return s.internal()
	})
}

// internal checks the step, and gives it the form that the engine runs.
func (s Step) internal() (*registry.Step, error) {
	isUntyped := func(f Field) bool { return f.Type == 0 }
	if (s.Run == nil) == (s.Emit == nil) || slices.ContainsFunc(slices.Concat(s.Reads, s.Writes), isUntyped) {
		return nil, errors.New("the step needs either a Run or an Emit function, and a Type for each field")
	}
	fieldOf := func(f Field) registry.Field { return registry.Field{Name: f.Name, Type: record.Type(f.Type)} }
	step := &registry.Step{Reads: convertAll(s.Reads, fieldOf), Writes: convertAll(s.Writes, fieldOf), Run: s.run}
	if s.Emit != nil {
		step.Emit = s.emit
	}
	return step, nil
}

// run calls the user's Run for one record: in has the values of Reads, and out gets those of Writes.
func (s Step) run(in, out []record.Value) (keep bool, err error) {
	r := s.record(in)
	err = s.Run(r)
	if errors.Is(err, ErrFiltered) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return true, s.fill(out, r)
}

// emit is like run, for the user's Emit.
func (s Step) emit(in []record.Value, emit func(out []record.Value)) error {
	var made [][]record.Value
	var invalid error
	err := s.Emit(s.record(in), func(r Record) {
		out := make([]record.Value, len(s.Writes))
		invalid = cmp.Or(invalid, s.fill(out, r))
		made = append(made, out)
	})
	if errors.Is(err, ErrFiltered) {
		return nil
	}
	for _, out := range made {
		emit(out)
	}
	return cmp.Or(err, invalid)
}

func (s Step) record(in []record.Value) Record {
	r := make(Record, len(s.Reads)+len(s.Writes))
	for i, f := range s.Reads {
		r[f.Name] = in[i].Any()
	}
	return r
}

// fill takes the fields in Writes from a record.
func (s Step) fill(out []record.Value, r Record) (err error) {
	for i, f := range s.Writes {
		if out[i], err = engineValue(r[f.Name], f.Type); err != nil {
			return fmt.Errorf("%s: %w", f.Name, err)
		}
	}
	return nil
}

// RegisterFormat makes an input format available as collect.format. Call it before [Load].
//
// Read calls emit for each record of a file, and returns at once if that fails. It is
// called more than once for a file, and must give the same records each time. An
// error or a panic rejects the whole file. Records are typed by collect.fields, and
// a reject's line is its number in the file.
func RegisterFormat(name string, read func(file io.Reader, emit func(Record) error) error) {
	// Programs had registered these names before Weir had the formats, and their code still comes first.
	isFree := func(builtIn string) bool { return builtIn == "xml" || builtIn == "avro" || builtIn == "xlsx" }
	taken := slices.DeleteFunc(profiles.FormatNames(), isFree)
	register(&registry.Formats, name, taken, func(file io.Reader, lines io.Writer) error {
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

// register adds a thing under a name, and panics if the name is not valid or not free.
func register[T any](registry *registry.Registry[T], name string, builtIn []string, thing T) {
	if !validName.MatchString(name) || slices.Contains(builtIn, name) || !registry.Add(name, thing) {
		panic(fmt.Sprintf("workflow: the name %q is taken, or is not in snake_case", name))
	}
}
