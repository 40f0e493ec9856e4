package inspect

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"example.com/weir/internal/engine/catalog"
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

// Groups counts for as long as a page may take. It goes on from its last call, in the batches that have not
// changed since.
func (r *Reader) Groups(ctx context.Context) (Groups, error) {
	table, err := r.view(ctx, r.Topics.Rejects())
	if err != nil {
		return Groups{}, err
	}
	all := batchGroups{groups: map[string]Group{}}
	kept := map[uint64]batchGroups{}
	strict := r.Plan.HasSensitive()
	budget, counting := pageBudget{items: 1}, false
	err = r.Catalog.EachWithOpenRejects(func(b *catalog.Batch) (err error) {
		these, found := r.groups[b.Number]
		if !found || these.open != b.OpenRejects() {
			these = batchGroups{
				open: b.OpenRejects(), groups: map[string]Group{}, next: catalog.Cursor{Batch: b.Number},
			}
		}
		if these.next != (catalog.Cursor{}) && budget.items > 0 {
			filter := catalog.Filter{Batch: b.Number, Unsettled: true}
			walk := catalog.Walk{From: these.next, Room: budget.hasRoom}
			if these.next, err = r.Catalog.Rejects(table).Walk(filter, walk, func(e *catalog.Listed) error {
				these.add(Group{groupOf(e.Reason, strict), 1, e.Reason, b.Number})
				return nil
			}); err != nil {
				return err
			}
		}
		all.others += these.others
		counting = counting || these.next != (catalog.Cursor{})
		if b.Waiting == 0 {
			kept[b.Number] = these
		}
		for _, g := range these.groups {
			all.add(g)
		}
		return nil
	})
	if err != nil {
		r.groups = nil
		return Groups{}, err
	}
	r.groups = kept
	groups := slices.AppendSeq([]Group{}, maps.Values(all.groups))
	slices.SortFunc(groups, func(a, b Group) int {
		return cmp.Or(cmp.Compare(b.Rejects, a.Rejects), cmp.Compare(a.Group, b.Group))
	})
	return Groups{groups, all.others, counting}, nil
}

// groupOf takes the values out of a reason: what is quoted, and times and long numbers.
// A quoted mark is advice, and stays. So mostly is a short number, which goes only if it is strict.
func groupOf(reason string, strict bool) string {
	const longNumber = 5
	isWord := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_' }
	var b strings.Builder
	b.Grow(len(reason))
	for rest, inWord := reason, false; rest != ""; {
		n, isValue := 1, false
		if c := rest[0]; c == '"' {
			quoted, err := strconv.QuotedPrefix(rest)
			n = len(quoted)
			if err != nil {
				n = len(rest)
			} else if strings.HasPrefix(rest[n:], "...") {
				n += len("...")
			}
			isValue = n > len(`"x"`) || strings.ContainsFunc(rest[:n], isWord)
		} else if c == '\'' && !inWord && len(rest) > 2 && rest[2] == '\'' { // as JSON's errors quote a character
			n, isValue = 3, true
		} else if '0' <= c && c <= '9' && !inWord {
			n = len(strings.TrimRight(rest[:len(rest)-len(strings.TrimLeft(rest, "0123456789.:+-TZe"))], ".:"))
			isValue = (strict || n >= longNumber) && !strings.HasSuffix(b.String(), " an ISO ")
		}
		if isValue {
			b.WriteString("…")
		} else {
			b.WriteString(rest[:n])
		}
		inWord = isWord(rune(rest[n-1]))
		rest = rest[n:]
	}
	return strings.ToValidUTF8(b.String(), "\uFFFD")
}
