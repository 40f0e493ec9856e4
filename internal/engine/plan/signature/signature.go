// Package signature tells whether stored data was made by a plan like today's.
//
// A batch under way, dedup keys, open sessions and counters each make sense only to a
// plan that agrees in certain facts with the one that stored them. This file declares
// those facts: names and expressions from the workflow file, types, slots and switches.
// The planner fills them in, and v1.go encodes them into what is stored:
//
//	Plan.Digest          in a batch's Begin marker    all that a batch under way depends on
//	Plan.DedupIdentity   in the catalog               what dedup keys mean, and where they are
//	Plan.Identity        in the catalog               what a stage's state means
//	KeySpace             in the keys of sessions      a hash of a name and the Identity's Key
//	Field.Encode         in the catalog               how a field is read
//	Basis.ID             in runs of dedup keys        the fields that duplicates are compared in
//
// The package knows nothing of how a plan is described to people, and it encodes each
// fact by name. So neither new wording nor a new field in a struct changes a stored byte.
package signature

import (
	"time"

	"example.com/weir/internal/record"
)

// Plan is the facts of a plan. A slot is an index in a segment's Columns, or -1 for none.
type Plan struct {
	Segments     []Segment
	Stages       []Stage
	Dedup        *Dedup
	Outputs      []Output
	Destinations []Destination // of the outputs, the rejects and the duplicates

	KeepsRaw           bool
	ListsDuplicates    bool
	ForwardsRejects    bool
	ForwardsDuplicates bool
}

// Segment is a run of steps that see one row at a time.
type Segment struct {
	Name    string // empty if its place tells, as in a plan that is a line of aggregates
	Columns []Column
	Steps   []Step
	DedupAt int // how many of the steps come before dedup
	Totals  []Total
	// At most one of these ends it.
	Aggregate *Aggregate
	Balance   *Balance
	Dedup     *Dedup
}

// Column is a slot of a row.
type Column struct {
	Name      string // empty for one that only the engine uses
	Type      record.Type
	Sensitive bool
	Formula   Formula // nil unless a step computes it
}

// Total is the slots of a control total, where it enters a segment and where it leaves.
type Total struct{ In, Out int }

// Step is one of Filter, Validate, Map, Route, Lookup, RecordKind and Named.
type Step interface{ encodeStep(*encoder) string }

// Formula is one of Expression, LookedUp, FunctionState and Named.
type Formula interface{ encodeFormula(*encoder) string }

// Filter is a filter step.
type Filter struct{ Condition string }

// Validate is one check of a validate step.
type Validate struct{ Condition string }

// Map is one assignment of a map step.
type Map struct {
	Name       string
	Expression string
	Type       record.Type
}

// Route is one route of a route step.
type Route struct {
	Condition string
	Copy      bool
	To        string
	Topic     string // in place of To, if the rows go to another workflow
	Extension string
}

// Lookup is a lookup step.
type Lookup struct {
	File        string
	Match       []Match
	Prefix      *Match
	Range       *Range
	Adds        []string
	KeepMissing bool
}

// Match pairs a column of a reference file with the slot that it is compared with.
type Match struct {
	Column string
	Slot   int
}

// Range is the slot that a row's range must hold, and the Field.Encode of each bound.
type Range struct {
	Slot   int
	Bounds []string
}

// RecordKind is one of the kinds of record that an aggregate takes.
type RecordKind struct {
	Condition string
	By        []int
	Opens     bool
}

// Named is any step that its name and its settings tell all about, as they do of a
// registered one. It is also the Formula of what such a step writes. A new built-in
// step can use it, and then needs no encoding of its own.
type Named struct {
	Name     string
	Settings map[string]string
	Reads    []int
}

// Expression is the Formula of a value that an expression computes.
type Expression struct {
	Text  string
	Reads []int
}

// LookedUp is the Formula of a value that a lookup takes from a column of its file.
type LookedUp struct {
	Lookup Lookup
	Column string
}

// FunctionState is the Formula of the state that a registered function starts from a slot.
type FunctionState struct{ Of int }

// Dedup is the dedup step.
type Dedup struct {
	Key []int // none for all fields
	// Altered is, with no Key, the fields that are not just their column's text under its name.
	Altered       []int
	PartitionedBy []int // none if that is the whole key
	ByRecordTime  bool  // keys age by record time, and not from their arrival
}

// Aggregate is an aggregate step.
type Aggregate struct {
	By            []int
	PartitionedBy []int
	Values        []Value
	Time          int
	Rules         *Rules // nil if nothing outlives a batch
}

// Value is one function of one slot.
type Value struct {
	Name      string
	Function  string
	Slot      int
	Type      record.Type // of the slot
	Parameter string      // the second argument, if there is one
	Gauge     bool
}

// Rules say when an aggregate's groups close.
type Rules struct {
	Window               *Window
	When                 int // the slot of close.when
	Idle, Timeout, Grace time.Duration
	EmitLate, Manual     bool
	KeyPerWindow         bool  // each window is stored under a key of its own
	Totals               []int // the index in Values of each control total
}

// Window has a Length or some Months.
type Window struct {
	Length     time.Duration
	Months     int
	Zone       string
	Anchor     time.Time
	AnchorSlot int
}

// Balance is a balance step.
type Balance struct {
	By           []int
	Amount, Time int
	Window       *Window
}

// Stage is how rows travel to a stage.
type Stage struct {
	Route uint8
	Key   []int
	Carry []int
}

// Output is the shape of an output's rows.
type Output struct {
	Columns []OutputColumn
	Slots   []int  // that go into a file's name, a message's key or a job's time
	Topic   string // if the rows go to another workflow
}

// OutputColumn is a column of an output.
type OutputColumn struct {
	Name string
	Slot int
}

// Destination is the form that rows are written in.
type Destination struct {
	Extension   string
	Delimiter   byte
	Spreadsheet bool
	Kafka       bool
	Queue       bool
	PerBatch    bool
}

// Field is all that decides which value a field has for some text.
type Field struct {
	From          string
	Type          record.Type
	ImpliedPlaces int
	Layout        string
	Zone          string
	RepeatedHour  uint8
}

// Basis is the fields in which a duplicate is compared with the record that was kept.
// They are fields as they are read, so no new price or formula makes a repeat differ.
// The catalog stores a Basis for as long as its keys are remembered.
type Basis struct {
	Readings []string `json:"readings,omitempty"` // each from Field.Encode
	// Others adds the text of every column but those in Except, as when all pass through.
	Others bool     `json:"others,omitempty"`
	Except []string `json:"except,omitempty"`
}

// Identity is what a stage's stored state means, as the catalog stores it. It is
// the zero value for an aggregate that stores nothing between batches.
type Identity struct {
	Key      string `json:"key,omitempty"`      // all that is stored depends on this
	Values   string `json:"values,omitempty"`   // open sessions depend on this
	Counters string `json:"counters,omitempty"` // what lasts with nothing open does: counters, balances and keys
}
