package catalog

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/history"
	"example.com/weir/internal/engine/rejectlog"
	"example.com/weir/internal/formats/avro"
	text "example.com/weir/internal/formats/parse"
	"example.com/weir/internal/record/tally"
	"example.com/weir/internal/storage/table"
)

// Batch is one collection pass, or a timeout, a flush, a replay or a correction.
type Batch struct {
	Number  uint64      `json:"number"`
	Begin   frame.Begin `json:"begin"`
	Extras  []string    `json:"extras,omitempty"` // the columns that no field reads
	Waiting int         `json:"waiting"`          // partitions that have yet to report

	tally.Account
	Accounts
	Lookups     []string             `json:"lookups,omitempty"` // the files of Begin.References
	RecordTime  time.Time            `json:"record_time,omitzero"`
	RecordTimes map[string]time.Time `json:"record_times,omitempty"` // by each clock that has a name
	Outputs     []tally.Output       `json:"outputs,omitempty"`
	Since       uint64               `json:"since"` // the earliest batch behind its output
	TimeoutAt   time.Time            `json:"timeout_at,omitzero"`
	After       Held                 `json:"after,omitzero"` // set once it is finished
	Manifest    string               `json:"manifest,omitempty"`

	// Shuffled is where its messages in the shuffle topic end, by partition, until it is finished.
	Shuffled []int64 `json:"shuffled,omitempty"`

	// The pieces in the reject logs, by writer, until they expire.
	Rejects    map[int]int `json:"rejects,omitempty"`
	Duplicates map[int]int `json:"duplicates,omitempty"`
	Conflicts  map[int]int `json:"conflicts,omitempty"`
	Reread     bool        `json:"reread,omitempty"` // the files, for the text of conflicts
	Claims     Claims      `json:"claims,omitempty"`
	Resolved   int64       `json:"resolved,omitempty"`   // rejects that were replayed or written off
	ResolvedAt time.Time   `json:"resolved_at,omitzero"` // the last of them

	Workflow string                     `json:"workflow,omitempty"` // the hash of the one that it ran with
	History  history.Extent             `json:"history,omitempty"`
	Reached  map[string]history.Reached `json:"reached,omitempty"` // by each timed aggregate, before it

	// Original has its figures as they were published, if a correction has changed them: see AsPublished.
	Original    *Batch      `json:"original,omitempty"`
	CorrectedBy []uint64    `json:"corrected_by,omitempty"`
	Correction  *Correction `json:"correction,omitempty"` // if it is one

	// Brought is the account of the files that a correction has collected.
	Brought tally.Counts `json:"brought,omitzero"`

	// Restated is how many of its rejects were late, and have since corrected their rows.
	Restated Restated `json:"restated,omitzero"`

	// RescaledFrom is the partitions that it ran in, if history has its snapshot.
	RescaledFrom int `json:"rescaled_from,omitempty"`

	// Timing is nil for a correction, and for a batch of an earlier release.
	Timing *Timing `json:"timing,omitempty"`

	// As last saved:
	indexed      [][]byte // its entries in the index
	historyBytes int64
}

// NotePieces enters how many pieces a writer has in a reject log.
func NotePieces(counts *map[int]int, writer, pieces int) {
	if pieces > 0 && *counts == nil {
		*counts = map[int]int{}
	}
	if pieces > 0 {
		(*counts)[writer] = pieces
	}
}

// File is a file in a batch's plan. A record's origin is its index and a line.
type File struct {
	Name string `json:"name"`
	source.Content
	DuplicateOf string       `json:"duplicate_of,omitempty"`
	Feeder      string       `json:"feeder,omitempty"` // whose batch this is, in an inter-workflow topic
	Span        *source.Span `json:"span,omitempty"`   // the messages that this is, in a source topic
	Layout      *text.Layout `json:"layout,omitempty"`
	Counts      tally.Counts `json:"counts,omitzero"`

	// Reread is its Blocks, kept with Direct while conflicts may need their text.
	Reread []text.Block `json:"reread,omitempty"`

	// For running it again. Its records are in the text From one offset Until another, which is 0 for the end.
	From    int64          `json:"from,omitempty"`
	Until   int64          `json:"until,omitempty"`
	Follows source.Content `json:"follows,omitzero"`  // its start, which was collected before
	PartOf  source.Content `json:"part_of,omitzero"`  // the longer text that makes it a duplicate
	Spool   *Spool         `json:"spool,omitempty"`   // if its source does not keep it
	Copy    string         `json:"copy,omitempty"`    // its path in history.store
	SameAs  string         `json:"same_as,omitempty"` // the name of a file that it was once skipped as a duplicate of
	Root    *Root          `json:"root,omitempty"`    // if its records have come from an earlier or a later batch

	// Withdrawn means that it does not count: its batch has left it out, or a correction has taken it back.
	Withdrawn bool `json:"withdrawn,omitempty"`
	Amended

	// How to read it. These are dropped once it has been read.
	Stat   source.Stat       `json:"stat,omitzero"`
	Direct bool              `json:"direct,omitempty"` // the file's bytes are its text
	Blocks []text.Block      `json:"blocks,omitempty"`
	Extras []int             `json:"extras,omitempty"`  // by column: its index in the batch's, or -1
	Replay []rejectlog.Entry `json:"replay,omitempty"`  // rejects of the file, which stand for its one block
	OfRows bool              `json:"of_rows,omitempty"` // it is listed only as the origin of replayed rows

	Opening Opening `json:"opening,omitzero"`
}

// AsRead returns what says of a file which records it has, and where they are.
func (f *File) AsRead() *File {
	return &File{
		Name: f.Name, Content: f.Content, DuplicateOf: f.DuplicateOf, Feeder: f.Feeder, Span: f.Span,
		From: f.From, Until: f.Until, Follows: f.Follows, PartOf: f.PartOf,
		Spool: f.Spool, Copy: f.Copy, SameAs: f.SameAs, Root: f.Root,
		Withdrawn: f.Withdrawn, Amended: f.Amended,
	}
}

// Amended is what corrections have made of a file.
type Amended struct {
	BackedOut bool `json:"backed_out,omitempty"` // it can never count again
	Late      bool `json:"late,omitempty"`       // it is listed only as the origin of a later batch's records

	// Delivery is the same for the files of one version that has replaced another. ReplacedBy is that of the next,
	// and WasAt its index in the batch until then.
	Delivery   string `json:"delivery,omitempty"`
	ReplacedBy string `json:"replaced_by,omitempty"`
	WasAt      int    `json:"was_at,omitempty"`
}

// HasVersions reports whether it has replaced another file, or has been replaced.
func (f *File) HasVersions() bool { return f.Delivery != "" || f.ReplacedBy != "" }

// Spool is how history holds a file's input.
type Spool struct {
	Whole  bool  `json:"whole,omitempty"`  // or else it is yet to be stored
	Writer int   `json:"writer,omitempty"` // of its stream
	Size   int64 `json:"size,omitempty"`
	// Shelved means that the stream is of no batch. Its source has stored it, and deletes it.
	Shelved bool `json:"shelved,omitempty"`

	// Generated means that it is JSON Lines which the source has made, as in source.Text, and no stored file.
	Generated  bool  `json:"generated,omitempty"`
	Preamble   int64 `json:"preamble,omitempty"`
	LineOffset int64 `json:"line_offset,omitempty"`

	// Avro means that the lines are messages with those Schemas, and no JSON.
	Avro    bool                       `json:"avro,omitempty"`
	Schemas map[uint32]avro.Definition `json:"schemas,omitempty"`
}

func numbered(prefix string, batch uint64) []byte {
	return binary.BigEndian.AppendUint64([]byte(prefix), batch)
}

// SaveFile writes a file of a batch's plan.
func (l *Catalog) SaveFile(w table.Writer, batch uint64, index int, f *File) {
	w.Put(fileKey(batch, index), format.Marshal(f))
}

func fileKey(batch uint64, index int) []byte {
	return binary.BigEndian.AppendUint32(numbered(table.CatalogFile, batch), uint32(index))
}

// FilesFrom returns up to limit files of a batch's plan, from an index on.
func (l *Catalog) FilesFrom(batch uint64, index, limit int) ([]*File, error) {
	return loadRange[File](l.table, fileKey(batch, index), fileKey(batch+1, 0), false, limit)
}

// Files returns a batch's plan, as committed.
func (l *Catalog) Files(batch uint64) (files []*File, err error) {
	err = table.LoadAll(l.table, numbered(table.CatalogFile, batch), format, func(f *File) error {
		// A layout is most of a small file's memory, and neighbours seldom differ in it.
		if n := len(files); n > 0 && reflect.DeepEqual(files[n-1].Layout, f.Layout) {
			f.Layout = files[n-1].Layout
		}
		files = append(files, f)
		return nil
	})
	return files, err
}

// AddReport enters a partition's report, and returns its batch for saving.
func (l *Catalog) AddReport(w table.Writer, batch uint64, r frame.Report) (*Batch, error) {
	b := l.Batch(batch)
	if b == nil || b.Waiting == 0 {
		return nil, fmt.Errorf("partition %d reports on batch %d, which the ledger is not waiting for; "+
			"the ledger was deleted, or restored without the other topics", r.Partition, batch)
	}
	if b.Correction != nil { // which came with its figures
		b.NoteOutputs(w, r.Outputs)
		b.Outputs = joinOutputs(b.Outputs)
		b.Waiting--
		return b, nil
	}
	b.Add(r.Account)
	b.History.Add(r.History)
	b.Timing.add(r.Partition, r.Timing)
	if r.Reached != nil {
		b.Reached = r.Reached
	}
	b.NoteOutputs(w, r.Outputs)
	b.Since = min(b.Since, cmp.Or(r.Since, b.Since))
	if !r.TimeoutAt.IsZero() && (b.TimeoutAt.IsZero() || r.TimeoutAt.Before(b.TimeoutAt)) {
		b.TimeoutAt = r.TimeoutAt
	}
	NotePieces(&b.Rejects, r.Partition, r.Rejects)
	NotePieces(&b.Duplicates, r.Partition, r.Duplicates)
	NotePieces(&b.Conflicts, r.Partition, r.Conflicts)
	b.Waiting--
	if b.Waiting > 0 {
		return b, nil
	}
	return b, l.finish(w, b)
}

// finish gives each file its counts, and checks the balance.
func (l *Catalog) finish(w table.Writer, b *Batch) error {
	files, err := l.Files(b.Number)
	if err != nil {
		return err
	}
	wrong := b.Check()
	for i, f := range files {
		if i < len(b.ByFile) {
			f.Counts.Add(b.ByFile[i].Counts())
			if f.Counts.Conflicts == 0 {
				f.Reread = nil
			}
			l.SaveFile(w, b.Number, i, f)
		}
		if wrong == nil && f.Counts.Pending() != 0 {
			wrong = fmt.Errorf("the records of %s are %+v", f.Name, f.Counts)
		}
	}
	if wrong != nil {
		return fmt.Errorf("batch %d does not balance, so do not bill from its output: %w", b.Number, wrong)
	}
	b.ByFile, b.After, b.Outputs = nil, l.Head.Held.after(b), joinOutputs(b.Outputs)
	l.Head.Held, l.Head.TimeoutAt = b.After, b.TimeoutAt
	if b.History[history.Claims] != nil {
		l.Head.Unmet = cmp.Or(l.Head.Unmet, b.Number)
	}
	if b.After.Count() == 0 {
		l.Head.TimeoutAt = time.Time{}
	}
	return nil
}

// joinOutputs sorts outputs, and adds up the partitions' shares of a topic.
func joinOutputs(outputs []tally.Output) (joined []tally.Output) {
	slices.SortFunc(outputs, func(a, b tally.Output) int { return strings.Compare(a.Name, b.Name) })
	for _, o := range outputs {
		if n := len(joined) - 1; n >= 0 && joined[n].Name == o.Name {
			joined[n].Rows, joined[n].Bytes = joined[n].Rows+o.Rows, joined[n].Bytes+o.Bytes
		} else {
			joined = append(joined, o)
		}
	}
	return joined
}
