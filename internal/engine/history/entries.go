package history

import (
	"time"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/record"
)

// Output describes the rows that a batch has published to one destination.
type Output struct {
	Label   string   `json:"label,omitempty"`
	Place   string   `json:"place"`
	Columns []Column `json:"columns"`

	// Fields is the values that each row has after its columns: its key, its time to run at, or its file's name's.
	Fields []string `json:"fields,omitempty"`

	// Listing means that its rows are rejects or duplicates.
	Listing bool `json:"listing,omitempty"`
}

// Column is a column of an Output.
type Column struct {
	Name      string      `json:"name"`
	Type      record.Type `json:"type"`
	Sensitive bool        `json:"sensitive,omitempty"`
}

// AppendRow appends an entry of the kind Rows: the index of an Output, in a byte, and some packed slots of a row.
func AppendRow(dst []byte, output int, row []record.Value, slots []int) []byte {
	return record.AppendFields(append(dst, byte(output)), row, slots)
}

// SplitRow returns the parts of such an entry, from a batch with that many outputs.
func SplitRow(entry []byte, outputs int) (output int, packed []byte, _ error) {
	if len(entry) == 0 || int(entry[0]) >= outputs {
		return 0, nil, format.Damaged()
	}
	return int(entry[0]), entry[1:], nil
}

// AppendUndo appends an entry of the kind Undo: a key as a bytes field, and then the value that it had before a
// commit, which is empty if it had none. Of a key's entries from some batch on, the first tells how it was before.
func AppendUndo(dst, key, before []byte) []byte {
	return append(codec.AppendBytes(dst, key), before...)
}

// SplitUndo reverses AppendUndo.
func SplitUndo(entry []byte) (key, before []byte, _ error) {
	r := codec.Reader{Rest: entry}
	key = r.Bytes()
	return key, r.Rest, r.Err(format)
}

// AppendOrigin appends an entry of the kind Duplicates: a file and a line, as uint fields.
func AppendOrigin(dst []byte, o record.Origin) []byte {
	return codec.AppendUint(codec.AppendUint(dst, o.File), o.Line)
}

// ParseOrigin reverses AppendOrigin.
func ParseOrigin(entry []byte) (record.Origin, error) {
	r := codec.Reader{Rest: entry}
	o := record.Origin{File: int(r.Uint()), Line: int64(r.Uint())}
	return o, r.Err(format)
}

// Claim is a record's claim on earlier batches, which only a correction can meet. It has Late or Key.
type Claim struct {
	Stage  string        `json:"stage"` // the aggregate or the dedup
	Origin record.Origin `json:"origin"`
	Met    bool          `json:"met,omitempty"` // those batches now allow for it

	Late *Late `json:"late,omitempty"`

	// Key is that of a record which takes the place of others. The first of them is in the batch Since, unless that is 0.
	Key   []byte `json:"key,omitempty"`
	Since uint64 `json:"since,omitempty"`
}

// Late is a record that belongs in a window or a session which has closed.
type Late struct {
	Reject    string    `json:"reject"`  // its id
	Meaning   string    `json:"meaning"` // of the aggregate's key and values
	Values    []byte    `json:"values"`  // that it has for those, packed
	Raw       []byte    `json:"raw,omitempty"`
	Dated     time.Time `json:"dated"`
	WindowEnd time.Time `json:"window_end,omitzero"` // if it was late for that
}

// Reached is how far an aggregate had got before a batch.
type Reached struct {
	RecordTime time.Time `json:"record_time,omitzero"`
	Closed     time.Time `json:"closed,omitzero"` // the windows that end by then
}
