package inspect

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/record/tally"
)

// Summary is the account of one or more batches.
// Read = Filtered + Rejected + Duplicates + Accepted + Pending.
type Summary struct {
	Files          int64 `json:"files"`
	DuplicateFiles int64 `json:"duplicate_files"`
	RejectedFiles  int64 `json:"rejected_files"`
	Read           int64 `json:"read"`
	Filtered       int64 `json:"filtered"`
	Rejected       int64 `json:"rejected"`
	Duplicates     int64 `json:"duplicates"`
	Conflicts      int64 `json:"conflicts" jsonschema:"duplicates that differ from the record kept"`
	Accepted       int64 `json:"accepted"`
	Written        int64 `json:"written"`
	OpenSessions   int64 `json:"open_sessions"`
	// RejectedRows and DuplicateRows were accepted as records, and then dropped
	// in a branch or after a step that makes rows.
	RejectedRows  int64 `json:"rejected_rows,omitempty"`
	DuplicateRows int64 `json:"duplicate_rows,omitempty"`
	// Pending records are collected, and wait for workers.
	Pending int64 `json:"pending,omitempty"`

	// Corrections have taken rows back and added rows. Some of those were NotSent, as to a queue.
	Corrections int64 `json:"corrections,omitempty"`
	TakenBack   int64 `json:"rows_taken_back,omitempty"`
	Added       int64 `json:"rows_added,omitempty"`
	NotSent     int64 `json:"signed_rows_not_sent,omitempty"`

	OutputFiles int `json:"-"`
}

// Summarise adds up what a command has done in some batches. Their records are as any corrections have left them.
func Summarise(l *catalog.Catalog, batches []*catalog.Batch) Summary {
	var all sums
	for _, b := range batches {
		all.add(asDone(b))
	}
	return all.summary(l)
}

// asDone returns the figures that Summarise takes of a batch.
func asDone(b *catalog.Batch) *catalog.Batch {
	done := *b
	if c := b.Correction; c != nil {
		done.Counts = b.Brought
		done.Rows = []tally.Rows{{Rejected: max(0, c.OpenRejects-b.Brought.Rejected)}}
		return &done
	}
	done.Counts.Written = b.AsPublished().Counts.Written
	done.Counts.Rejected -= b.Restated.Records
	done.Counts.Accepted += b.Restated.Records
	done.Rows = append(slices.Clone(b.Rows), tally.Rows{Rejected: -b.Restated.Rows})
	return &done
}

// sums is what a Summary needs of its batches.
type sums struct {
	counts      tally.Counts
	rows        tally.Rows
	outputFiles int
	signed      Summary // only its figures of corrections
}

func (s *sums) add(b *catalog.Batch) {
	s.counts.Add(b.Counts)
	s.outputFiles += len(b.Outputs)
	for _, account := range b.Rows {
		s.rows.Add(account)
	}
	if b.Correction == nil {
		return
	}
	s.signed.Corrections++
	for _, o := range b.Correction.Outputs {
		s.signed.TakenBack += o.TakenBack
		s.signed.Added += o.Added
		if o.NotSent != "" {
			s.signed.NotSent += o.TakenBack + o.Added
		}
	}
}

func (s *sums) merge(other *sums) {
	s.counts.Add(other.counts)
	s.rows.Add(other.rows)
	s.outputFiles += other.outputFiles
	s.signed.Corrections += other.signed.Corrections
	s.signed.TakenBack += other.signed.TakenBack
	s.signed.Added += other.signed.Added
	s.signed.NotSent += other.signed.NotSent
}

func (s *sums) summary(l *catalog.Catalog) Summary {
	c, rows := s.counts, s.rows
	return Summary{
		Files: c.Files, DuplicateFiles: c.DuplicateFiles, RejectedFiles: int64(len(l.Unread())),
		Read: c.Read, Filtered: c.Filtered, Rejected: c.Rejected, Duplicates: c.Duplicates, Conflicts: c.Conflicts,
		Accepted: c.Accepted, Written: c.Written,
		OpenSessions: l.Head.Held.Count(), RejectedRows: rows.Rejected, DuplicateRows: rows.Duplicates,
		Pending: c.Pending(), OutputFiles: s.outputFiles,
		Corrections: s.signed.Corrections,
		TakenBack:   s.signed.TakenBack, Added: s.signed.Added, NotSent: s.signed.NotSent,
	}
}

// HasRejects reports whether any record, row or file was rejected.
func (s Summary) HasRejects() bool { return s.Rejected+s.RejectedRows+s.RejectedFiles > 0 }

// NeedsAttention reports whether anything was rejected, a duplicate differs from the record kept,
// or a destination has not been sent its signed rows.
func (s Summary) NeedsAttention() bool { return s.HasRejects() || s.Conflicts+s.NotSent > 0 }

// String shows the summary as a small table.
func (s Summary) String() string {
	var b strings.Builder
	line := func(label string, n int64, always bool, note string) {
		if n > 0 || always {
			fmt.Fprintln(&b, strings.TrimRight(fmt.Sprintf("%-16s%13s  %s", label, humanize.Comma(n), note), " "))
		}
	}
	if s == (Summary{OpenSessions: s.OpenSessions}) {
		b.WriteString("no new files\n")
		line("open sessions", s.OpenSessions, false, "")
		return b.String()
	}
	read := s.Files+s.Read > 0 // a flush reads nothing, and a replay no file
	line("files read", s.Files, false, "")
	line("duplicate files", s.DuplicateFiles, false, "")
	line("rejected files", s.RejectedFiles, false, "")
	line("records read", s.Read, read, "")
	line("  filtered", s.Filtered, false, "")
	line("  rejected", s.Rejected, read, "")
	line("  duplicates", s.Duplicates, read && s.Pending == 0, "")
	conflicts := func() { line("    conflicts", s.Conflicts, false, "differ from the record kept") }
	if s.DuplicateRows == 0 {
		conflicts()
	}
	line("  accepted", s.Accepted, read && s.Pending == 0, "")
	line("  pending", s.Pending, false, "waiting for workers")
	line("rows rejected", s.RejectedRows, false, "")
	if s.DuplicateRows > 0 {
		line("duplicate rows", s.DuplicateRows, false, "")
		conflicts()
	}
	files := fmt.Sprintf("in %d %s", s.OutputFiles, english.PluralWord(s.OutputFiles, "file", ""))
	if s.Corrections == 0 {
		line("rows written", s.Written, s.Pending == 0, files)
	} else {
		line("rows written", s.Written, false, "")
		line("rows taken back", s.TakenBack, true, "by a correction")
		line("rows added", s.Added, true, files)
		line("  not sent", s.NotSent, false, "of those two; `weir audit` says where, and why")
	}
	line("open sessions", s.OpenSessions, false, "")
	return b.String()
}
