package catalog

import (
	"cmp"
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"slices"
	"time"

	"example.com/weir/internal/storage/table"
)

// batchList is a part of the index of batches.
type batchList byte

// These have finished batches, in the order of their numbers and so of their clocks.
const (
	withRejects     batchList = 'r'
	withOpenRejects batchList = 'o'
	withClaims      batchList = 'k'
	withDuplicates  batchList = 'd'
	withConflicts   batchList = 'c'
	lackingTexts    batchList = 't'
	withCopies      batchList = 'f' // duplicate files
	corrections     batchList = 'x'
	withHistory     batchList = 'h'
	withNoEntries   batchList = 'e' // in either reject log
)

const (
	// bySettling has the batches whose rejects are all settled, by when the last was.
	bySettling batchList = 's'
	// byReach has those whose output has records of earlier batches: see Reaching.
	byReach batchList = 'b'
)

func (list batchList) prefix() []byte { return append([]byte(table.CatalogBatchIndex), byte(list)) }

func (list batchList) key(number uint64) []byte {
	return binary.BigEndian.AppendUint64(list.prefix(), number)
}

func numberAtEnd(key []byte) uint64 { return binary.BigEndian.Uint64(key[len(key)-8:]) }

func (b *Batch) settledAt() time.Time { return cmp.Or(b.ResolvedAt, b.Begin.Clock) }

// indexKeys returns the entries that the batch has as it now is.
func (b *Batch) indexKeys() (keys [][]byte) {
	if b.Since < b.Number {
		keys = append(keys, binary.BigEndian.AppendUint64(reachKey(bits.Len64(b.Number-b.Since), b.Number), b.Since))
	}
	if b.Waiting > 0 {
		return keys
	}
	add := func(list batchList, belongs bool) {
		if belongs {
			keys = append(keys, list.key(b.Number))
		}
	}
	add(withRejects, b.Rejects != nil)
	add(withOpenRejects, b.OpenRejects() != 0)
	add(withClaims, b.Rejects != nil && b.Claims == AllClaims)
	add(withDuplicates, b.Duplicates != nil)
	add(withConflicts, b.Conflicts != nil)
	add(withCopies, b.Counts.DuplicateFiles > 0)
	add(corrections, b.Correction != nil)
	add(lackingTexts, b.lacksTexts())
	add(withNoEntries, b.hasNoEntries())
	add(withHistory, len(b.History) > 0)
	if b.Rejects != nil && b.OpenRejects() == 0 {
		keys = append(keys, binary.BigEndian.AppendUint64(appendTime(bySettling.prefix(), b.settledAt()), b.Number))
	}
	return keys
}

// eachListed visits a list's batches from one number through another. visit may change
// them and commit, and may return table.ErrStop.
func (l *Catalog) eachListed(list batchList, first, last uint64, backwards bool, visit func(*Batch) error) error {
	from, to := list.key(first), table.End(list.key(last))
	// No scan is open during a visit. Most visits stop early, so the first scans are short.
	for most := 1; ; most = min(4*most, 1024) {
		var numbers []uint64
		err := l.scanIndex(from, to, backwards, func(key []byte) error {
			numbers = append(numbers, numberAtEnd(key))
			if len(numbers) == most {
				return table.ErrStop
			}
			return nil
		})
		if err == nil {
			err = l.visitAll(numbers, visit)
		}
		if errors.Is(err, table.ErrStop) {
			return nil
		}
		if err != nil || len(numbers) < most {
			return err
		}
		if reached := list.key(numbers[most-1]); backwards {
			to = reached
		} else {
			from = table.End(reached)
		}
	}
}

// visitAll visits those of some batches that are kept.
func (l *Catalog) visitAll(numbers []uint64, visit func(*Batch) error) error {
	for _, number := range numbers {
		b, err := l.LoadBatch(number)
		if err == nil && b != nil {
			err = visit(b)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// eachListedOrUnfinished is eachListed, and then the batches of which it is not yet known whether they belong.
func (l *Catalog) eachListedOrUnfinished(
	list batchList, first, last uint64, backwards bool, visit func(*Batch) error,
) error {
	var unfinished []uint64
	lastFinished := min(last, l.Head.Batch)
	for _, b := range l.Unfinished() {
		lastFinished = min(lastFinished, b.Number-1)
		if first <= b.Number && b.Number <= last {
			unfinished = append(unfinished, b.Number)
		}
	}
	if backwards {
		slices.Reverse(unfinished)
		if err := l.visitAll(unfinished, visit); err != nil {
			return err
		}
		unfinished = nil
	}
	if first <= lastFinished {
		if err := l.eachListed(list, first, lastFinished, backwards, visit); err != nil {
			return err
		}
	}
	return l.visitAll(unfinished, visit)
}

// EachWithOpenRejects visits the batches that have open rejects or are unfinished, from one number through another.
func (l *Catalog) EachWithOpenRejects(first, last uint64, visit func(*Batch) error) error {
	return l.eachListedOrUnfinished(withOpenRejects, first, last, false, visit)
}

// EachLackingTexts visits the finished batches whose conflicts have yet to be read again from their files.
func (l *Catalog) EachLackingTexts(visit func(*Batch) error) error {
	return l.eachListed(lackingTexts, 0, math.MaxUint64, false, visit)
}

// EachWithDuplicateFiles visits the finished batches that have any, from a number back.
func (l *Catalog) EachWithDuplicateFiles(last uint64, visit func(*Batch) error) error {
	return l.eachListed(withCopies, 0, last, true, visit)
}

// EachCorrection visits the finished batches that are corrections, from a number back.
func (l *Catalog) EachCorrection(last uint64, visit func(*Batch) error) error {
	return l.eachListed(corrections, 0, last, true, visit)
}

// reachKey starts the entry of a batch whose Since is fewer than 2^level batches back. Since follows.
func reachKey(level int, number uint64) []byte {
	return binary.BigEndian.AppendUint64(append(byReach.prefix(), byte(level)), number)
}

// Reaching returns the first few batches, from one number through another, whose output may
// have records of the batch source. One that closes a long session reaches far back, so they
// are listed by how far: in each level, only those within that distance of source are read.
func (l *Catalog) Reaching(source, first, last uint64, limit int) ([]uint64, error) {
	var numbers []uint64
	if first <= source && source <= last {
		numbers = append(numbers, source)
	}
	first = max(first, source+1)
	last = min(last, l.Head.Batch)
	for level := bits.Len64(first - source); first <= last && level <= bits.Len64(last); level++ {
		end := table.End(reachKey(level, min(last, source+1<<level-1)))
		found := 0
		err := l.scanIndex(reachKey(level, first), end, false, func(key []byte) error {
			if found == limit {
				return table.ErrStop
			}
			if since := numberAtEnd(key); since <= source {
				numbers = append(numbers, numberAtEnd(key[:len(key)-8]))
				found++
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	slices.Sort(numbers)
	return numbers[:min(limit, len(numbers))], nil
}
