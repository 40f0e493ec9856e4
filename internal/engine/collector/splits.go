package collector

import (
	"context"
	"io"
	"slices"
	"time"

	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/tasks"
	"example.com/weir/internal/storage/txlog"
)

// A split is a stretch of a batch's plan that one reader decodes. The reader puts the frames in the
// shuffle topic, where they have no effect. The collector then admits the splits in the plan's order:
// it commits the frames' tickets to the partitions, along with the position after the split.
// So partitions get the same records in the same order as if the collector had read them.
type split struct {
	tasks.Task
	from, to position
	bytes    int64
}

// splitTask is a split as a reader gets it.
type splitTask struct {
	Decoding *decoding `json:"decoding"`
	Parts    []part    `json:"parts"`
	// References has the lookups' files by index, unless the reader has them.
	References map[int]txlog.Ticket `json:"references,omitempty"`
}

// splitResult covers a split's first blocks. That is all of them, unless they have many rejects.
type splitResult struct {
	Bundles []txlog.Ticket `json:"bundles"`
	Sent    []int64        `json:"sent"` // records, by partition
	Spared  []int64        `json:"spared"`
	Blocks  []*outcome     `json:"blocks"`
}

// sendSplits sends the rest of the plan by way of the readers.
func (s *batchSender) sendSplits(ctx context.Context, readers int) error {
	splits := s.cutSplits(readers)
	queue := make([]*tasks.Task, len(splits))
	for i, one := range splits {
		queue[i] = &one.Task
	}
	// A commit costs the brokers two writes and a fetch in every partition, whatever it holds.
	pause := time.Duration(s.Plan.Partition.MaxScaleFactor) * 4 * time.Millisecond
	commitAt := s.Readers.Now().Add(pause)
	for i, one := range splits {
		var result splitResult
		byReader, err := s.readers.Await(ctx, queue[i:], &result)
		if err != nil {
			return err
		}
		if byReader && s.admit(one, &result) {
			s.readers.splits.add(one.Took, one.bytes)
		}
		if err := s.finishSplit(ctx, one); err != nil {
			return err
		}
		if i+1 == len(splits) {
			break
		}
		isDue := !splits[i+1].Ready() && !s.Readers.Now().Before(commitAt)
		if isDue || s.pendingBytes() >= s.CommitBytes {
			if err := s.commitProgress(ctx); err != nil {
				return err
			}
			commitAt = s.Readers.Now().Add(pause)
		}
	}
	return nil
}

// finishSplit reads what has not been admitted. Only the collector judges a file that cannot be read as planned.
func (s *batchSender) finishSplit(ctx context.Context, one *split) error {
	never := func() (bool, error) { return false, nil }
	// The file that is held must be finished before the next is.
	if last := (position{file: one.to.file}); s.position().before(last) {
		if err := s.readUpTo(ctx, last, never); err != nil {
			return err
		}
	}
	if !s.position().before(one.to) {
		return nil
	}
	s.holdFileAt(one.to)
	return s.readUpTo(ctx, one.to, never)
}

// admit adds a result to the commit, unless its first file has been left out, or its last has gone.
func (s *batchSender) admit(one *split, result *splitResult) (admitted bool) {
	if s.position() != one.from {
		return false
	}
	end := one.from
	for range result.Blocks {
		end = end.next(s.files)
	}
	if !s.holdFileAt(end) {
		return false
	}
	s.frames.Flush(&s.txn)
	for _, ticket := range result.Bundles {
		s.txn.Send(s.Topics.Stage(0), ticket.Partition, frame.Marker(frame.KindTicket, s.batch.Number, ticket))
	}
	s.readers.Note(result.Bundles...)
	for partition := range s.frames.Counts {
		s.frames.Counts[partition] += result.Sent[partition]
		s.spared[partition] += result.Spared[partition]
	}
	for _, block := range result.Blocks {
		s.advance(block)
	}
	return true
}

// noteShuffled has the batch's end discard all that has been put in the shuffle topic so far.
func (s *batchSender) noteShuffled() {
	if s.readers.Pool == nil {
		return
	}
	ends := s.readers.Written()
	for partition, earlier := range s.batch.Shuffled {
		ends[partition] = max(ends[partition], earlier)
	}
	s.batch.Shuffled = ends
}

// cutSplits cuts the rest of the plan. A split has only files that the same reader holds, or none does.
func (s *batchSender) cutSplits(readers int) (splits []*split) {
	var last *split
	left := s.totalBytes - s.doneBytes
	room := int64(0) // in the last
	for at := s.position(); at.file < len(s.files); at = last.to {
		f := s.files[at.file]
		holder := s.readers.holders[f.Name]
		if room <= 0 || (holder != last.Prefers && holder != "") {
			last = s.newSplit(at, holder)
			splits = append(splits, last)
			room = s.splitBytes(left, readers)
		}
		if len(f.Blocks) > 0 {
			size := int64(f.Blocks[at.block].Size)
			last.bytes += size
			left -= size
			room -= size
		}
		if last.to = at.next(s.files); last.to.block == 0 {
			room -= s.fileBytes()
		}
	}
	return splits
}

func (s *batchSender) newSplit(from position, holder string) *split {
	one := &split{from: from}
	one.Prefers = holder
	one.Body = func(ctx context.Context, to tasks.Reader) (any, error) { return s.taskOf(ctx, one, to) }
	if f := s.files[from.file]; !f.Direct && from.block > 0 {
		// Another reader has to unpack all that comes before, which pays only if the steps are slow.
		one.Movable = func() bool { return s.readers.splits.perByte() > 2*s.readers.prescans.perByte() }
	}
	return one
}

// taskOf returns nil if the split has nothing to decode, or its text cannot be read for a reader that needs that.
func (s *batchSender) taskOf(ctx context.Context, one *split, to tasks.Reader) (_ any, err error) {
	if one.bytes == 0 {
		return nil, nil
	}
	task := &splitTask{Decoding: s.decoding, Parts: partsBetween(s.files, one.from, one.to)}
	var texts [][]byte
	var shipped []*part
	for i := range task.Parts {
		p := &task.Parts[i]
		if len(p.blocks()) > 0 && (to.Blind || s.reader.shared(p.File.Name) == nil) {
			var whole bool
			if texts, whole = s.reader.appendTexts(texts, p); !whole {
				return nil, nil
			}
			shipped = append(shipped, p)
		}
		p.trim()
	}
	tickets, err := s.readers.Put(ctx, texts...)
	if err != nil {
		return nil, err
	}
	for _, p := range shipped {
		p.Shipped, tickets = tickets[:len(p.blocks())], tickets[len(p.blocks()):]
	}
	if to.Holds != s.decoding.references() {
		task.References, err = s.shipReferences(ctx)
	}
	return &readerTask{Split: task}, err
}

// appendTexts appends the text of a part's blocks, and reports whether all are as they were planned.
func (r reader) appendTexts(texts [][]byte, p *part) (_ [][]byte, whole bool) {
	in, err := r.openBlocks(p.File, p.blocks())
	if err != nil {
		return nil, false
	}
	defer r.finish(in, p)
	for _, block := range p.blocks() {
		text := make([]byte, block.Size)
		if !in.readsAsPlanned(block, text) {
			return nil, false
		}
		texts = append(texts, text)
	}
	return texts, true
}

// trim leaves what a reader needs of the file. That includes the next block, which shows where the last one ends.
func (p *part) trim() {
	f := p.File
	p.File = &catalog.File{Blocks: slices.Clip(f.Blocks[p.First:min(p.End+1, len(f.Blocks))])}
	p.First, p.End = 0, p.End-p.First
	if p.End > 0 {
		p.File.Name, p.File.Content, p.File.Span = f.Name, f.Content, f.Span
		p.File.Layout, p.File.Direct, p.File.Extras = f.Layout, f.Direct, f.Extras
	}
}

// shipReferences puts the files of the first segment's lookups in the shuffle topic, once for a batch.
func (s *batchSender) shipReferences(ctx context.Context) (map[int]txlog.Ticket, error) {
	for i, r := range s.Plan.References {
		if _, shipped := s.references[i]; shipped || r.Segment > 0 {
			continue
		}
		file, err := s.catalog.OpenReference(i)
		if err != nil {
			return nil, err
		}
		text := make([]byte, file.Size())
		if _, err := io.ReadFull(file, text); err != nil {
			return nil, err
		}
		tickets, err := s.readers.Put(ctx, text)
		if err != nil {
			return nil, err
		}
		s.references[i] = tickets[0]
	}
	return s.references, nil
}
