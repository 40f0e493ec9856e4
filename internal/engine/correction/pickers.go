package correction

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"example.com/weir/dedup"
	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/engine/collector"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/record"
)

// picker tells Find which records of a batch are wanted. Its functions are called by all decoders at once.
type picker struct {
	// keyed, unless it is nil, reports whether a record that reaches the first dedup with some key is wanted.
	keyed func(origin record.Origin, key *dedup.Key) bool

	// rows, unless it is nil, returns the wanted records of a chunk, in order.
	rows func(c *record.Chunk, texts [][]byte, unread record.Rows) record.Rows
}

func where(c *record.Chunk, is func(i uint16) bool) (rows record.Rows) {
	for _, i := range c.All() {
		if is(i) {
			rows = append(rows, i)
		}
	}
	return rows
}

// matching returns the records that could be parsed, and have some values.
func matching(c *record.Chunk, matches []plan.Match, unread record.Rows) record.Rows {
	return slices.DeleteFunc(having(nil, c, [][]plan.Match{matches}), func(i uint16) bool {
		_, isUnread := slices.BinarySearch(unread, i)
		return isUnread
	})
}

// byConditions picks the records that meet the query's.
func (f *finder) byConditions(b *tracedBatch) (picker, error) {
	matches, err := f.matchesIn(b)
	return picker{rows: func(c *record.Chunk, texts [][]byte, unread record.Rows) record.Rows {
		found := matching(c, matches, unread)
		for _, i := range unread {
			if f.mentionsAll(texts[i]) {
				found = append(found, i)
			}
		}
		slices.Sort(found)
		return found
	}}, err
}

// byText picks the records that mention the query's text. Where values are hidden, only the other fields count.
func (f *finder) byText(b *tracedBatch) (picker, error) {
	mention := record.NewMention(f.Text)
	var slots []int
	for slot, field := range b.plan.Fields {
		if !f.hidesField(b, field.Name) {
			slots = append(slots, slot)
		}
	}
	return picker{rows: func(c *record.Chunk, texts [][]byte, unread record.Rows) record.Rows {
		var v record.Value
		return where(c, func(i uint16) bool {
			if !f.Hide && mention.In(texts[i]) {
				return true
			}
			_, isUnread := slices.BinarySearch(unread, i)
			return !isUnread && slices.ContainsFunc(slots, func(slot int) bool {
				c.Vectors[slot].Load(int(i), &v)
				return (v.Type == record.String || v.Type == record.Int) && mention.InValue(&v)
			})
		})
	}}, nil
}

// Spot is where a record is, as listings give that.
type Spot struct {
	Batch uint64
	File  string
	Line  int64

	// Branch is that whose dedup has dropped it, if the first has not.
	Branch string
}

// dedupKey is that of one record: its fingerprint at the first dedup, or else its values, by their names.
type dedupKey struct {
	fingerprint string
	values      map[string]record.Value
}

// keyOfSpot runs a record's batch again, to learn the key by which it was dropped.
func (s *search) keyOfSpot(ctx context.Context, at Spot) (key dedupKey, err error) {
	if err := s.needHistory(at.Batch, fmt.Sprint("that record is of batch ", at.Batch)); err != nil {
		return key, err
	}
	if at.Batch == 0 || at.Batch > s.last {
		return key, mistake("batch %d has not finished", at.Batch)
	}
	f := s.newFinder(func(*Found) error { return nil })
	f.pickerFor = func(b *tracedBatch) (p picker, err error) {
		isIt := func(o record.Origin) bool { return o.Line == at.Line && b.files[o.File].Name == at.File }
		p.keyed = func(origin record.Origin, its *dedup.Key) bool {
			if b.duplicates[origin] && isIt(origin) {
				key.fingerprint = string(its.Fingerprint())
			}
			return false
		}
		p.rows = func(c *record.Chunk, _ [][]byte, _ record.Rows) record.Rows {
			for _, i := range where(c, func(i uint16) bool { return isIt(c.Origin(int(i))) }) {
				key.values = laterKeyOf(b.plan, at.Branch, c, int(i))
			}
			return nil
		}
		return p, nil
	}
	if err := s.retrace(ctx, at.Batch, at.Batch, f); err != nil {
		return key, err
	}
	if key.fingerprint == "" && len(key.values) == 0 {
		why := fmt.Sprintf("%s:%d is no duplicate in batch %d, or its key is made after the record is read; "+
			"search for the key's value", at.File, at.Line, at.Batch)
		if len(f.covered.Missing) > 0 {
			why = f.covered.Missing[0]
		}
		return key, errs.Newf(errs.ErrNotFound, "%s", why)
	}
	return key, nil
}

// laterKeyOf returns what a record has of the key of a branch's dedup, as it leaves the first segment.
func laterKeyOf(p *plan.Plan, branch string, c *record.Chunk, row int) map[string]record.Value {
	values, input := map[string]record.Value{}, p.Segments[0]
	for _, stage := range p.Stages {
		if stage.Dedup == nil || p.Segments[stage.Begins].Branch != branch || !p.Segments[stage.Begins].OfInput() {
			continue
		}
		for _, slot := range stage.Dedup.Slots {
			if slot < input.Filled {
				var v record.Value
				c.Vectors[slot].Load(row, &v)
				values[input.Columns[slot].Name] = cloneRow([]record.Value{v})[0]
			}
		}
	}
	return values
}

// byKey picks the records that have a dedup key.
func byKey(key dedupKey) func(*tracedBatch) (picker, error) {
	return func(b *tracedBatch) (picker, error) {
		if key.fingerprint != "" {
			return picker{keyed: func(_ record.Origin, its *dedup.Key) bool {
				return string(its.Fingerprint()) == key.fingerprint
			}}, nil
		}
		var matches []plan.Match
		for name, v := range key.values {
			slot, _ := b.plan.Segments[0].ColumnNamed(name)
			if slot < 0 {
				return picker{}, nil
			}
			matches = append(matches, plan.Match{Slot: slot, Value: v})
		}
		return picker{rows: func(c *record.Chunk, _ [][]byte, unread record.Rows) record.Rows {
			return matching(c, matches, unread)
		}}, nil
	}
}

// sift has a sieve show the finder the records that a picker wants.
func (f *finder) sift(b *tracedBatch, p picker, sieve *collector.Sieve) {
	var wanted originSet
	if p.keyed != nil {
		sieve.Keyed = func(c *record.Chunk, rows record.Rows, keys []dedup.Key) {
			for _, i := range rows {
				if origin := c.Origin(int(i)); p.keyed(origin, &keys[i]) {
					wanted.add(origin)
				}
			}
		}
	}
	sieve.Pick = func(picked record.Rows, c *record.Chunk, texts [][]byte, unread record.Rows) record.Rows {
		if p.rows != nil {
			for _, i := range p.rows(c, texts, unread) {
				wanted.add(c.Origin(int(i)))
			}
		}
		wanted.mu.RLock()
		defer wanted.mu.RUnlock()
		for _, i := range c.All() {
			origin := c.Origin(int(i))
			if wanted.origins[origin] || (f.whole && !b.duplicates[origin] && !f.isSkipped(origin.File)) {
				picked = append(picked, i)
			}
		}
		return picked
	}
	sieve.Wants, sieve.Seen = wanted.has, f.see
}

// originSet is safe for concurrent use.
type originSet struct {
	mu      sync.RWMutex
	origins map[record.Origin]bool
}

func (s *originSet) add(origin record.Origin) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.origins == nil {
		s.origins = map[record.Origin]bool{}
	}
	s.origins[origin] = true
}

func (s *originSet) has(origin record.Origin) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.origins[origin]
}
