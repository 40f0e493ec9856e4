package catalog

import (
	text "example.com/weir/internal/formats/parse"
)

// usualRecordBytes stands for the size of a record until a workflow has read some.
const usualRecordBytes = 100

// sampledFiles is how many files of a batch tell the size of its records.
const sampledFiles = 16

// RecordBytes estimates how much text a record takes, from the latest batches that read any.
func (l *Catalog) RecordBytes() int64 {
	const batchesTried = 4
	for back := range min(l.Head.Batch, batchesTried) {
		files, _ := l.FilesFrom(l.Head.Batch-back, 0, sampledFiles) // an estimate can do without them
		var size, records int64
		for _, f := range files {
			if f.Counts.Read > 0 && f.Counts.Files > 0 {
				size += f.Size
				records += f.Counts.Read
			}
		}
		// A log that has grown is counted whole, though only its end was read. So this may be too high.
		if records > 0 {
			return min(max(size/records, 1), 100*usualRecordBytes)
		}
	}
	return usualRecordBytes
}

// unreadLines tells about how many lines a plan has from any block on, with no pass over the plan for each commit.
type unreadLines struct {
	firstBlock []int   // by file: its index in before
	before     []int64 // the lines before each block of the plan, and lastly all of them
}

func (l *Catalog) countLines(files []*File) unreadLines {
	if len(files) == 0 {
		return unreadLines{}
	}
	recordBytes := l.RecordBytes()
	var u unreadLines
	var lines int64
	for _, f := range files {
		u.firstBlock = append(u.firstBlock, len(u.before))
		for i := range f.Blocks {
			u.before = append(u.before, lines)
			lines += max(0, f.linesIn(i, recordBytes))
		}
	}
	u.before = append(u.before, lines)
	return u
}

// linesIn returns the lines of a block. A plan has only where each starts, so a file's last is an estimate.
func (f *File) linesIn(block int, recordBytes int64) int64 {
	b := f.Blocks[block]
	switch {
	case f.Replay != nil:
		return int64(len(f.Replay))
	case block+1 < len(f.Blocks):
		return f.Blocks[block+1].Line - b.Line
	case f.Span != nil:
		return f.Span.To - b.Line
	case block > 0:
		return text.Lines(f.Blocks) - (b.Line - f.Blocks[0].Line)
	}
	return (int64(b.Size) + recordBytes - 1) / recordBytes
}

// from returns the lines that are left of an open batch, or 0 for nil.
func (u unreadLines) from(p *Progress) int64 {
	if p == nil || p.File >= len(u.firstBlock) {
		return 0
	}
	last := len(u.before) - 1
	return u.before[last] - u.before[min(u.firstBlock[p.File]+p.Block, last)]
}
