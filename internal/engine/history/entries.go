package history

import (
	"cmp"
	"time"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/record"
	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
)

// Output describes the rows that a batch has published to one destination.
type Output struct {
	Label   string   `json:"label,omitempty"`
	Place   string   `json:"place"`
	Kind    string   `json:"kind,omitempty"` // of place
	Branch  string   `json:"branch,omitempty"`
	Route   bool     `json:"route,omitempty"`
	Columns []Column `json:"columns"`
	Picks   bool     `json:"picks,omitempty"` // the workflow lists its columns

	// Fields is the values that each row has after its columns: its key, its time to run at, or its file's name's.
	Fields []Column `json:"fields,omitempty"`

	// Named means that they are its file's name's, and so are a part of what was published.
	Named bool `json:"named,omitempty"`

	// Listing means that its rows are rejects or duplicates.
	Listing bool `json:"listing,omitempty"`
}

// The kinds of place, besides files.
const (
	ToKafka = "kafka"
	ToChain = "chain"
	ToQueue = "queue"
	ToTable = "table"
)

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

// Claim is a record's claim on earlier batches, which only a correction can meet. It has Late or Rival.
type Claim struct {
	Stage  string        `json:"stage"` // the home of the aggregate or the dedup: see plan.Homes
	Origin record.Origin `json:"origin"`
	Met    bool          `json:"met,omitempty"` // those batches now allow for it

	// Since is the first batch that it bears on, or 0 if that is not known.
	Since uint64 `json:"since,omitempty"`

	Late *Late `json:"late,omitempty"`

	Rival *Rival `json:"rival,omitempty"`
}

// Rival is one of some records that have the same dedup key, and of which a later one takes the place of the first.
type Rival struct {
	Key []byte `json:"key"`

	// Sums is what it is compared by, in each basis of its batch. Later records are compared with it in Basis.
	Sums  map[uint32]uint32 `json:"sums,omitempty"`
	Basis uint32            `json:"basis,omitempty"`

	// Yields means that it could take no record's place, and Passive that it has made no claim to.
	Yields  bool `json:"yields,omitempty"`
	Passive bool `json:"passive,omitempty"`
}

// Displaces reports whether it takes the place of an earlier record.
func (r *Rival) Displaces(earlier *Rival) bool {
	sum, compared := r.Sums[earlier.Basis]
	return !r.Yields && compared && sum != earlier.Sums[earlier.Basis]
}

// Late is a record that belongs in a window or a session which has closed.
type Late struct {
	Reject  string    `json:"reject"`  // its id
	Meaning string    `json:"meaning"` // of the aggregate's key and values
	Values  []byte    `json:"values"`  // that it has for those, packed
	Raw     []byte    `json:"raw,omitempty"`
	Dated   time.Time `json:"dated"`

	// The end of what it was late for:
	WindowEnd  time.Time `json:"window_end,omitzero"`
	SessionEnd time.Time `json:"session_end,omitzero"`
}

// Reached is how far an aggregate had got before a batch.
type Reached struct {
	RecordTime time.Time `json:"record_time,omitzero"`
	Closed     time.Time `json:"closed,omitzero"` // the windows that end by then
}

// AddSnapshot writes a partition's state as a stream of the kind Snapshot.
// It calls commit whenever txn has that many bytes.
func (t Table) AddSnapshot(
	txn *txlog.Txn, s Stream, extent *Extent, state table.Reader, commitBytes int, commit func() error,
) error {
	s.Kind = Snapshot
	w := t.Writer(s, extent)
	var entry []byte
	err := state.Scan(nil, func(key, value []byte) error {
		if !table.Lasts(key) {
			return nil
		}
		entry = AppendUndo(entry[:0], key, value)
		w.Add(entry)
		if w.PendingBytes() < commitBytes {
			return nil
		}
		w.Flush(txn)
		return commit()
	})
	w.Flush(txn)
	return cmp.Or(err, commit())
}
