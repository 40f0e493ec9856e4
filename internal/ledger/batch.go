package ledger

import (
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	text "example.com/weir/internal/format"
	"example.com/weir/internal/frame"
	"example.com/weir/internal/state"
)

// Counts is the account of a file, a batch or a run.
type Counts struct {
	Files          int64 `json:"files,omitempty"`
	DuplicateFiles int64 `json:"duplicate_files,omitempty"`
	Read           int64 `json:"read,omitempty"`
	Rejected       int64 `json:"rejected,omitempty"`
	Duplicates     int64 `json:"duplicates,omitempty"`
	Accepted       int64 `json:"accepted,omitempty"`
	Written        int64 `json:"written,omitempty"`
	RejectedRows   int64 `json:"rejected_rows,omitempty"`
}

// Add adds other to c.
func (c *Counts) Add(other Counts) {
	c.Files += other.Files
	c.DuplicateFiles += other.DuplicateFiles
	c.Read += other.Read
	c.Rejected += other.Rejected
	c.Duplicates += other.Duplicates
	c.Accepted += other.Accepted
	c.Written += other.Written
	c.RejectedRows += other.RejectedRows
}

// Batch is one collection pass.
type Batch struct {
	Number  uint64      `json:"number"`
	Begin   frame.Begin `json:"begin"`
	Extras  []string    `json:"extras,omitempty"` // the columns that no field reads
	Counts  Counts      `json:"counts"`
	Waiting int         `json:"waiting"` // partitions that have yet to report
	Output  []string    `json:"output,omitempty"`
}

// File is a file in a batch's plan. A record's origin is its index and a line.
type File struct {
	Name string `json:"name"`
	Content
	Stat        Stat   `json:"stat"`
	DuplicateOf string `json:"duplicate_of,omitempty"`

	// How to read it. These are dropped once it has been read.
	Direct bool         `json:"direct,omitempty"` // the file's bytes are its text
	Layout *text.Layout `json:"layout,omitempty"`
	Blocks []text.Block `json:"blocks,omitempty"`
	Extras []int        `json:"extras,omitempty"` // by column: its index in the batch's, or -1

	Counts Counts `json:"counts,omitzero"`
}

func numbered(prefix string, batch uint64) []byte {
	return binary.BigEndian.AppendUint64([]byte(prefix), batch)
}

// SaveBatch writes a batch.
func (l *Ledger) SaveBatch(w state.Writer, b *Batch) {
	w.Put(numbered(batchPrefix, b.Number), format.Marshal(b))
}

// SaveFile writes a file of a batch's plan.
func (l *Ledger) SaveFile(w state.Writer, batch uint64, index int, f *File) {
	w.Put(binary.BigEndian.AppendUint32(numbered(filePrefix, batch), uint32(index)), format.Marshal(f))
}

// Files returns a batch's plan, as committed.
func (l *Ledger) Files(batch uint64) (files []*File, err error) {
	err = state.LoadAll(l.table, numbered(filePrefix, batch), format, func(f *File) error {
		files = append(files, f)
		return nil
	})
	return files, err
}

// Unfinished returns the batches whose output is not all published.
func (l *Ledger) Unfinished() []*Batch {
	// Every partition finishes batches in order.
	first := len(l.Batches)
	for first > 0 && l.Batches[first-1].Waiting > 0 {
		first--
	}
	return l.Batches[first:]
}

// AddReport enters a partition's report, and returns its batch for saving.
func (l *Ledger) AddReport(batch uint64, r frame.Report) (*Batch, error) {
	unfinished := l.Unfinished()
	i := slices.IndexFunc(unfinished, func(b *Batch) bool { return b.Number == batch })
	if i < 0 {
		return nil, fmt.Errorf("partition %d reports on batch %d, which the ledger is not waiting for; "+
			"the ledger was deleted, or restored without the other topics", r.Partition, batch)
	}
	b := unfinished[i]
	b.Counts.Add(Counts{Duplicates: r.Duplicates, Accepted: r.Accepted, Written: r.Written, RejectedRows: r.RejectedRows})
	b.Output = append(b.Output, r.Files...)
	if b.Waiting--; b.Waiting == 0 && b.Counts.Read != b.Counts.Rejected+b.Counts.Duplicates+b.Counts.Accepted {
		return nil, fmt.Errorf("batch %d does not balance: %+v; do not bill from its output", batch, b.Counts)
	}
	return b, nil
}

// ForgetBatches deletes the finished batches that began before a time and come before a number.
func (l *Ledger) ForgetBatches(w state.Writer, before time.Time, number uint64) error {
	for len(l.Batches) > 0 {
		b := l.Batches[0]
		if b.Waiting > 0 || b.Number >= number || !b.Begin.Clock.Before(before) {
			break
		}
		if err := l.table.Scan(numbered(filePrefix, b.Number), func(key, _ []byte) error {
			w.Delete(slices.Clone(key))
			return nil
		}); err != nil {
			return err
		}
		w.Delete(numbered(batchPrefix, b.Number))
		l.Batches = l.Batches[1:]
	}
	return nil
}
