package collector

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"example.com/weir/dedup"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/record"
	"example.com/weir/partition"
)

// Records with no key go to a partition this many lines at a time.
const linesPerBucket = 1 << 12

// router gives rows their dedup keys and their buckets.
type router struct {
	plan      *plan.Plan
	seed      uint64
	fields    []int          // of the dedup key
	names     []record.Value // for each of those, if they are all of a record's
	errEmpty  error
	packed    []byte
	shortened []record.Value // a row with its numbers spelt shortly

	keys          []dedup.Key // by row of the chunk
	rows, unusual record.Rows
	scratch       record.Keys
	scatter       frame.Scatter
}

func newRouter(p *plan.Plan, extras []string, seed uint64) router {
	r := router{plan: p, seed: seed}
	if p.Dedup == nil {
		return r
	}
	var names []string
	for _, column := range p.Segments[0].Columns {
		names = append(names, column.Name)
	}
	r.fields = p.Dedup.Slots
	if len(r.fields) > 0 {
		var listed []string
		for _, slot := range r.fields {
			listed = append(listed, names[slot])
		}
		r.errEmpty = fmt.Errorf("%s: empty, so the record cannot be told from a duplicate", strings.Join(listed, ", "))
		return r
	}
	// A whole record is its named values, whatever order the columns are in and
	// whichever of them a file leaves out or empty.
	names = append(names, extras...)
	for slot := range names {
		if slot < len(p.Fields) || slot >= p.FirstExtra() {
			r.fields = append(r.fields, slot)
		}
	}
	slices.SortFunc(r.fields, func(a, b int) int {
		return cmp.Or(
			strings.Compare(record.Fold(names[a]), record.Fold(names[b])),
			strings.Compare(names[a], names[b]),
		)
	})
	for _, slot := range r.fields {
		r.names = append(r.names, record.Value{Type: record.String, Text: []byte(record.Fold(names[slot]))})
	}
	r.errEmpty = errors.New("every field is empty, so the record cannot be told from a duplicate")
	return r
}

func startsVisibly(text []byte) bool { return len(text) > 0 && text[0]-'!' <= '~'-'!' }

// fillKey works out a row's dedup key, or refuses a row that has none. Spaces are no key either.
// In the slots numbers, the row has text that its file gave as a number.
func (r *router) fillKey(key *dedup.Key, row []record.Value, numbers []int) error {
	for _, slot := range r.fields {
		v := &row[slot]
		if v.Type > record.String || startsVisibly(v.Text) || len(bytes.TrimSpace(v.Text)) > 0 {
			if len(numbers) > 0 {
				row = r.shortenNumbers(row, numbers)
			}
			r.fingerprint(key, row)
			return nil
		}
	}
	return r.errEmpty
}

// shortenNumbers returns the row with one spelling for each number, so that 1 and 1.00 are one key.
// The fields that a key is listed or partitioned by are changed in the row itself, as
// workers go by those too. A key of all fields leaves the others as they came.
func (r *router) shortenNumbers(row []record.Value, numbers []int) []record.Value {
	r.shortened = append(r.shortened[:0], row...)
	for _, slot := range numbers {
		r.shortened[slot].Text = shortNumeral(row[slot].Text)
		if r.names == nil || slices.Contains(r.plan.Stages[0].Key, slot) {
			row[slot] = r.shortened[slot]
		}
	}
	return r.shortened
}

// route gives some rows their buckets, which also completes their dedup keys. Those
// among them that do not go on may lack the aggregate's key.
func (r *router) route(c *record.Chunk, rows, ending record.Rows) {
	p, stage, buckets := r.plan, &r.plan.Stages[0], r.scatter.Buckets(c)
	switch stage.Route {
	case plan.ByKey:
		r.scatter.HashKeys(c, rows, stage.Key)
	case plan.ByOrigin:
		r.routeByOrigin(c, rows)
	case plan.ByFingerprint:
		for _, i := range rows {
			buckets[i] = r.keys[i].Bucket()
		}
	}
	if p.Dedup == nil {
		r.routeByOrigin(c, ending)
		return
	}
	if p.Dedup.Rehashed {
		return
	}
	to := &c.Vectors[p.KeySlot()]
	texts := to.Texts()
	for _, i := range rows {
		r.keys[i].SetBucket(buckets[i])
		to.Tags[i], texts[i] = record.TagString, r.keys[i][:]
	}
}

func (r *router) routeByOrigin(c *record.Chunk, rows record.Rows) {
	buckets := r.scatter.Buckets(c)
	for n, i := range rows {
		stretch := c.Lines[i] / linesPerBucket
		if n > 0 && stretch == c.Lines[rows[n-1]]/linesPerBucket {
			buckets[i] = buckets[rows[n-1]]
			continue
		}
		r.packed = binary.AppendVarint(binary.AppendVarint(r.packed[:0], c.Files[i]), stretch)
		buckets[i] = partition.BucketOf(r.packed)
	}
}

func (r *router) fingerprint(key *dedup.Key, row []record.Value) {
	if r.names == nil {
		r.packed = key.FillFrom(row, r.fields, r.seed, r.packed)
		return
	}
	r.packed = r.packed[:0]
	for i := range r.names {
		if row[r.fields[i]].Type != record.Null {
			r.packed = record.AppendKey(r.names[i].Pack(r.packed), row, r.fields[i:i+1])
		}
	}
	key.Fill(r.packed, r.seed)
}
