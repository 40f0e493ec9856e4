package profiles

import (
	"fmt"
	"time"

	"golang.org/x/text/encoding"

	"example.com/weir/internal/record"
)

// Workflow is a workflow file, with its profiles resolved and its defaults set.
type Workflow struct {
	Name      string
	File      string
	Dir       string // that paths are relative to
	Partition Partition
	Collect   Collect
	Steps     []Step
	Forward   Forward
}

// Partition says how records are spread.
type Partition struct {
	MaxScaleFactor int
	IDFields       []Ref
}

// Collect says where records come from and how they are read.
type Collect struct {
	From     string
	After    After
	Remember time.Duration // how long a file is known after it is gone
	Settle   time.Duration // how long a watched file must be unchanged
	Format
}

// After says what becomes of a collected file. The zero value keeps it.
type After struct {
	Delete bool
	MoveTo string
}

// Format is the settings that a format profile can hold.
type Format struct {
	Kind           string // "csv" or "jsonl"; empty means by extension
	Delimiter      byte   // 0 means by the header
	Encoding       encoding.Encoding
	Columns        []string
	NullValues     []string
	DecimalComma   bool
	Thousands      string
	TotalRows      string // "skip" or "read"; otherwise they are rejected
	MaxRecordBytes int
	Fields         []Field
}

// Field is a field that has a type or a new name.
type Field struct {
	Name     string
	From     string
	Type     record.Type
	Required bool
	Layout   string
	Zone     *time.Location
}

// Step is one step. Exactly one of its pointers is set.
type Step struct {
	At        Position
	Dedup     *Dedup
	Aggregate *Aggregate
}

// Dedup drops records that repeat an earlier one's fields.
type Dedup struct {
	Fields    []Ref // empty means all
	Keep      time.Duration
	TimeField Ref // no name means by arrival
}

// Aggregate makes one row for each group of records.
type Aggregate struct {
	By     []Ref
	Values []Value
}

// Value is one figure in an aggregate's row.
type Value struct {
	Name     string
	Function string
	Field    Ref // no name for count()
}

// Forward says where results go.
type Forward struct {
	To           string
	Kind         string
	Delimiter    byte
	MaxFileBytes int64
}

// Ref is a mention of a field.
type Ref struct {
	Name string
	At   Position
}

// Position is a line in a workflow file or a profiles file.
type Position struct {
	File string
	Line int // 0 for the file as a whole
}

// Errorf returns an *Error at the position.
func (p Position) Errorf(format string, args ...any) error {
	return &Error{At: p, Message: fmt.Sprintf(format, args...)}
}

// Error is a mistake in a workflow file.
type Error struct {
	At      Position
	Message string
}

func (e *Error) Error() string {
	if e.At.Line == 0 {
		return e.At.File + ": " + e.Message
	}
	return fmt.Sprintf("%s:%d: %s", e.At.File, e.At.Line, e.Message)
}
