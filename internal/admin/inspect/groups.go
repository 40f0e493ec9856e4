package inspect

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/record/reject"
	"example.com/weir/internal/storage/table"
)

// Reasons that never repeat, as a Go step's may not, would otherwise make a group for each reject.
const maxGroups = 200

// Group is the unsettled rejects that have one reason, but for its values.
type Group struct {
	Group     string `json:"group"`
	Rejects   int64  `json:"rejects"`
	Example   string `json:"example" jsonschema:"a whole reason"`
	LastBatch uint64 `json:"last_batch"`
}

// Groups are the largest first.
type Groups struct {
	Groups   []Group `json:"groups"`
	Others   int64   `json:"others" jsonschema:"rejects beyond the 200 groups that are listed"`
	Counting bool    `json:"counting,omitempty" jsonschema:"the counts are short, and the next request goes on with them"`
}

// batchGroups holds until more of the batch's rejects are settled.
type batchGroups struct {
	open   int64
	groups map[string]Group
	others int64
	next   catalog.Cursor // zero once it is whole
}

func (b *batchGroups) add(g Group) {
	sum, found := b.groups[g.Group]
	if !found && len(b.groups) == maxGroups {
		b.others += g.Rejects
		return
	}
	g.Rejects += sum.Rejects
	b.groups[g.Group] = g
}

func (b *batchGroups) merge(other *batchGroups) {
	b.others += other.others
	for _, g := range other.groups {
		b.add(g)
	}
}

// Groups counts for as long as a page may take, or if it is brief, for a moment.
// It goes on from its last call, in the batches that have not changed since.
func (r *Reader) Groups(ctx context.Context, brief bool) (Groups, error) {
	rejects, err := r.view(ctx, r.Topics.Rejects())
	if err != nil {
		return Groups{}, err
	}
	blocks, err := r.publishedBlocks()
	if err != nil {
		return Groups{}, err
	}
	c := groupCounter{Reader: r, rejects: rejects, budget: pageBudget{items: 1, brief: brief}}
	all := batchGroups{groups: map[string]Group{}}
	unpublished := &block{first: r.Catalog.Head.Published + 1, last: math.MaxUint64}
	for _, b := range append(blocks, unpublished) {
		some, err := c.count(b, b == unpublished)
		if err != nil {
			clear(r.groups)
			return Groups{}, err
		}
		all.merge(some)
	}
	groups := slices.AppendSeq([]Group{}, maps.Values(all.groups))
	slices.SortFunc(groups, func(a, b Group) int {
		return cmp.Or(cmp.Compare(b.Rejects, a.Rejects), cmp.Compare(a.Group, b.Group))
	})
	return Groups{groups, all.others, c.short}, nil
}

// groupCounter is one call of Groups.
type groupCounter struct {
	*Reader
	rejects table.Ranger
	budget  pageBudget
	short   bool
}

// count returns what is known of a block's rejects, and leaves that with it once it is whole.
func (c *groupCounter) count(b *block, unpublished bool) (*batchGroups, error) {
	// A batch's own groups spare a recount after an action on another in its block. For few, that is quick.
	const worthKeeping = 1000
	sum := &batchGroups{groups: map[string]Group{}}
	switch {
	case b.groups != nil:
		return b.groups, nil
	case c.short || (b.openRejects == 0 && !unpublished):
		return sum, nil
	}
	err := c.Catalog.EachWithOpenRejects(b.first, b.last, func(batch *catalog.Batch) error {
		some, err := c.countBatch(batch)
		sum.merge(&some)
		return err
	})
	if err == nil && !c.short {
		b.groups = sum
		maps.DeleteFunc(c.groups, func(number uint64, kept batchGroups) bool {
			return b.first <= number && number <= b.last && kept.open < worthKeeping
		})
	}
	return sum, err
}

func (c *groupCounter) countBatch(b *catalog.Batch) (these batchGroups, err error) {
	these, found := c.groups[b.Number]
	if !found || these.open != b.OpenRejects() {
		these = batchGroups{open: b.OpenRejects(), groups: map[string]Group{}, next: catalog.Cursor{Batch: b.Number}}
	}
	if these.next != (catalog.Cursor{}) && c.budget.items > 0 {
		strict := c.Plan.HasSensitive()
		filter := catalog.Filter{Batch: b.Number, Unsettled: true}
		walk := catalog.Walk{From: these.next, Room: c.budget.hasRoom}
		these.next, err = c.Catalog.Rejects(c.rejects).Walk(filter, walk, func(e *catalog.Listed) error {
			these.add(Group{reject.Group(e.Reason, strict), 1, e.Reason, b.Number})
			return nil
		})
	}
	c.short = c.short || these.next != (catalog.Cursor{})
	if b.Waiting == 0 {
		c.groups[b.Number] = these
	}
	return these, err
}

// CountRejects counts the unsettled rejects that a filter picks in the finished batches, and returns the last of those.
func (r *Reader) CountRejects(ctx context.Context, f Filter) (count int, through uint64, _ error) {
	rejects, err := r.view(ctx, r.Topics.Rejects())
	if err != nil {
		return 0, 0, err
	}
	filter := Compile(r.Plan, f)
	filter.Unsettled, through = true, r.Catalog.FirstUnfinished()-1
	_, err = r.Catalog.Rejects(rejects).Walk(filter, catalog.Walk{}, func(e *catalog.Listed) error {
		if e.Batch.Number <= through {
			count++
		}
		return ctx.Err()
	})
	return count, through, err
}
