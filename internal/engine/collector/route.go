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
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/record"
	"example.com/weir/partition"
)

// Records with no key go to a partition this many lines at a time.
const linesPerBucket = 1 << 12

// router gives a row its dedup key and its bucket.
type router struct {
	plan      *plan.Plan
	seed      uint64
	fields    []int          // of the dedup key
	names     []record.Value // for each of those, if they are all of a record's
	errEmpty  error
	key       dedup.Key
	packed    []byte
	shortened []record.Value // a row with its numbers spelt shortly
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

// fillKey puts the row's dedup key in it, or refuses a row that has none. Spaces are no key either.
// In the slots numbers, the row has text that its file gave as a number.
func (r *router) fillKey(row []record.Value, numbers []int) error {
	for _, slot := range r.fields {
		v := &row[slot]
		startsVisibly := len(v.Text) > 0 && v.Text[0]-'!' <= '~'-'!'
		if v.Type > record.String || startsVisibly || len(bytes.TrimSpace(v.Text)) > 0 {
			keyRow := row
			if len(numbers) > 0 {
				keyRow = r.shortenNumbers(row, numbers)
			}
			r.fingerprint(keyRow)
			row[r.plan.KeySlot()].SetText(r.key[:])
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

// route returns the row's bucket, which also completes its dedup key. A row that
// does not go on may lack the aggregate's key.
func (r *router) route(row []record.Value, origin record.Origin, goesOn bool) partition.Bucket {
	stage := &r.plan.Stages[0]
	route := stage.Route
	if !goesOn && r.plan.Dedup == nil {
		route = plan.ByOrigin
	}
	switch route {
	case plan.ByKey:
		r.packed = record.AppendKey(r.packed[:0], row, stage.Key)
		r.key.SetBucket(partition.BucketOf(r.packed))
	case plan.ByOrigin:
		r.packed = binary.AppendVarint(r.packed[:0], int64(origin.File))
		r.packed = binary.AppendVarint(r.packed, origin.Line/linesPerBucket)
		r.key.SetBucket(partition.BucketOf(r.packed))
	case plan.ByFingerprint:
	}
	return r.key.Bucket()
}

func (r *router) fingerprint(row []record.Value) {
	if r.names == nil {
		r.packed = r.key.FillFrom(row, r.fields, r.seed, r.packed)
		return
	}
	r.packed = r.packed[:0]
	for i := range r.names {
		if row[r.fields[i]].Type != record.Null {
			r.packed = record.AppendKey(r.names[i].Pack(r.packed), row, r.fields[i:i+1])
		}
	}
	r.key.Fill(r.packed, r.seed)
}
