package correction

import (
	"slices"
	"sync"

	"example.com/weir/dedup"
	"example.com/weir/internal/engine/collector"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/record"
)

// picker tells Find which records of a batch are wanted. Its functions are called by all decoders at once.
type picker struct {
	// keyed, unless it is nil, is shown each record that reaches the first dedup, with its key.
	keyed func(origin record.Origin, key *dedup.Key)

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

// sift has a sieve show the finder the records that a picker wants.
func (f *finder) sift(b *tracedBatch, p picker, sieve *collector.Sieve) {
	var wanted originSet
	if p.keyed != nil {
		sieve.Keyed = func(c *record.Chunk, rows record.Rows, keys []dedup.Key) {
			for _, i := range rows {
				p.keyed(c.Origin(int(i)), &keys[i])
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
