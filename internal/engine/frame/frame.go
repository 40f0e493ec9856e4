// Package frame is the format of the messages that carry a batch.
//
// A batch reaches each partition as one Begin, any number of frames of records,
// and one End. A later stage gets frames, and an End from every partition. Each
// partition answers with a Report once its output is published.
//
// A message is the version byte, its kind, its batch number and its body. Markers
// have a JSON body. That of a frame of records is some chunks, as record.Packer writes them.
// The records of a hot key may come as partial groups instead: see Combiner.
package frame

import (
	"encoding/binary"
	"encoding/json"
	"time"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/engine/history"
	"example.com/weir/internal/record"
	"example.com/weir/internal/record/recordtime"
	"example.com/weir/internal/record/tally"
)

var format = codec.Format{Name: "a frame", Version: 4}

// Kind is what a message holds.
type Kind byte

// The kinds.
const (
	KindBegin   Kind = 'b'
	KindRecords Kind = 'c'
	KindRows    Kind = 'r' // records as formats-1 has them: see Reader
	KindGroups  Kind = 'g' // records that a Combiner has folded
	KindEnd     Kind = 'e'
	KindReport  Kind = 'd'
	KindRejects Kind = 'x' // the collector's, for a partition to forward
	KindTicket  Kind = 't' // stands for a bundle in the shuffle topic
	KindBundle  Kind = 'u' // several messages for one partition
	KindFree    Kind = 'f' // dedup keys that rejects give up
	KindState   Kind = 's' // a correction's changes to the state: see Correction
	KindSigned  Kind = 'n' // its signed rows
)

// Begin is all that workers know of a batch besides its records.
type Begin struct {
	WorkflowID string    `json:"workflow_id"`
	Digest     string    `json:"digest"` // of the collector's plan
	Clock      time.Time `json:"clock"`  // the only clock that steps see
	// Dedup keys older than ForgetBefore have expired.
	ForgetBefore time.Time `json:"forget_before,omitzero"`
	// Extras is how many columns pass through. Columns is those and the fields,
	// in the order that the files have them.
	Extras  int      `json:"extras,omitempty"`
	Columns []Column `json:"columns,omitempty"`
	// Homes is the plan.Homes of the stages whose state is stored under another name.
	Homes map[string]string `json:"homes,omitempty"`
	// Sensitive is the input columns that feeders have marked so.
	Sensitive []string `json:"sensitive,omitempty"`

	Closing
	Replay bool `json:"replay,omitempty"` // its records were rejects

	// Restates means that a late one among them makes a further row only if that adds up to the same.
	Restates bool `json:"restates,omitempty"`

	// History means that partitions keep the batch's history.
	History bool `json:"history,omitempty"`

	// Correction is set for a batch that has no records, and brings the results of a correction.
	Correction *Correction `json:"correction,omitempty"`
	// ChecksCounters means that records take their text to the first aggregate, which rejects those that its counters
	// cannot follow.
	ChecksCounters bool `json:"vets,omitempty"`
	// ClosedAtMost is set if the collector may combine records for an aggregate with rules.
	// Earlier batches have closed no window that ends after it.
	ClosedAtMost *time.Time `json:"closed_at_most,omitempty"`

	// What records take along for dedup, besides what the plan needs.
	Bases     []uint32 `json:"bases,omitempty"`     // a sum for each; keys are stored with the first
	Texts     bool     `json:"texts,omitempty"`     // their text, in case they are conflicts
	Dated     bool     `json:"dated,omitempty"`     // whether they lack their timestamp
	Daily     bool     `json:"daily,omitempty"`     // their dates, for the days of control totals
	Unchecked bool     `json:"unchecked,omitempty"` // a verdict, a reason and a text, if they are too old

	// The catalog keeps none of the rest.
	Settled    uint64      `json:"settled,omitempty"` // the latest batch that has its manifest
	Seed       uint64      `json:"seed,omitempty"`    // of dedup keys
	Lines      int64       `json:"lines,omitempty"`   // roughly, to size tables by
	Files      []string    `json:"files,omitempty"`   // their names, if workers write them anywhere
	References []Reference `json:"references,omitempty"`
	Rows       []Row       `json:"rows,omitempty"`
	// Skipped is how many batches before this one were published without this state,
	// and Sequences the last {seq} that they gave each name.
	Skipped   uint64           `json:"skipped,omitempty"`
	Sequences map[string]int64 `json:"sequences,omitempty"`
}

// Rereads reports whether the text of conflicts has to be read again from their files.
func (b *Begin) Rereads() bool { return len(b.Bases) > 0 && !b.Texts }

// Reference is the content of a lookup's file in a batch.
type Reference struct {
	Hash string `json:"hash"`
	Text []byte `json:"text,omitempty"` // unless the reader has it already
	// Size is set instead for a large file, which the catalog holds in pieces.
	Size int64 `json:"size,omitempty"`
}

// Row is a row that a step had made, and that is replayed.
type Row struct {
	Segment int           `json:"segment"`
	Raw     []byte        `json:"raw"`
	Origin  record.Origin `json:"origin,omitzero"`   // of the record behind it, in this batch
	Verdict Verdict       `json:"verdict,omitempty"` // only flags
}

// Column is an output column and its place in the row.
type Column struct {
	Name string `json:"name"`
	Slot int    `json:"slot"`
}

// End closes one sender's part of a batch.
type End struct {
	Records    int64     `json:"records"` // that the sender sent to this partition
	RecordTime time.Time `json:"record_time,omitzero"`
	Since      uint64    `json:"since,omitempty"` // the earliest batch behind them, if not their own
	// Outliers is the time after which a record is one. It is for the first aggregate.
	Outliers time.Time `json:"outliers,omitzero"`
	// Clocks has the collector's record time by each plan.Clock that has a name.
	Clocks map[string]Reach `json:"clocks,omitempty"`
	// Days is set by a stage whose rows give record time. That goes no further than all senders' Days reach.
	Days recordtime.Days `json:"days,omitempty"`
}

// Reach is like RecordTime and Outliers in End.
type Reach struct {
	RecordTime time.Time `json:"record_time,omitzero"`
	Outliers   time.Time `json:"outliers,omitzero"`
}

// ReachOf returns the collector's record time by a clock.
func (e *End) ReachOf(clock string) Reach {
	if clock == "" {
		return Reach{e.RecordTime, e.Outliers}
	}
	return e.Clocks[clock]
}

// Report is a partition's account of a batch.
type Report struct {
	Partition int `json:"partition"`
	tally.Account
	Outputs   []tally.Output `json:"outputs,omitempty"`
	Since     uint64         `json:"since,omitempty"`     // the earliest batch behind a row that closed
	TimeoutAt time.Time      `json:"timeout_at,omitzero"` // none of its sessions times out before
	// The pieces that it wrote to the reject logs.
	Rejects    int `json:"rejects,omitempty"`
	Duplicates int `json:"duplicates,omitempty"`
	Conflicts  int `json:"conflicts,omitempty"`

	History history.Extent             `json:"history,omitempty"`
	Reached map[string]history.Reached `json:"reached,omitempty"` // by stage, from partition 0
	Timing  *Timing                    `json:"timing,omitempty"`
}

// Message is a message with its header read.
type Message struct {
	Kind  Kind
	Batch uint64
	Body  []byte
}

func appendHeader(dst []byte, kind Kind, batch uint64) []byte {
	return binary.AppendUvarint(append(dst, format.Version, byte(kind)), batch)
}

// Marker returns a message of any kind but records.
func Marker(kind Kind, batch uint64, body any) []byte {
	return append(appendHeader(nil, kind, batch), format.Marshal(body)[1:]...)
}

// Parse reads a message's header.
func Parse(data []byte) (Message, error) {
	data, err := format.Open(data)
	if err != nil {
		return Message{}, err
	}
	if len(data) > 0 {
		if batch, used := binary.Uvarint(data[1:]); used > 0 {
			return Message{Kind(data[0]), batch, data[1+used:]}, nil
		}
	}
	return Message{}, format.Damaged()
}

// Marker reads the body of a marker of the given kind.
func (m Message) Marker(kind Kind, body any) error {
	if m.Kind != kind || json.Unmarshal(m.Body, body) != nil {
		return format.Damaged()
	}
	return nil
}

// AppendRecord appends one row by itself: its file, its line and some packed fields.
func AppendRecord(dst []byte, origin record.Origin, row []record.Value, fields []int) []byte {
	return record.AppendInTransit(appendOrigin(dst, origin), row, fields)
}

func appendOrigin(dst []byte, origin record.Origin) []byte {
	file, line := origin.Words()
	return binary.AppendUvarint(binary.AppendUvarint(dst, file), line)
}

// ReadRecord reverses AppendRecord. The row's text points into src.
func ReadRecord(src []byte, row []record.Value, fields []int) (origin record.Origin, rest []byte, err error) {
	file, used := binary.Uvarint(src)
	if used <= 0 {
		return origin, nil, format.Damaged()
	}
	line, alsoUsed := binary.Uvarint(src[used:])
	if alsoUsed <= 0 {
		return origin, nil, format.Damaged()
	}
	rest, err = record.UnpackFields(src[used+alsoUsed:], row, fields)
	return record.OriginOf(file, line), rest, err
}
