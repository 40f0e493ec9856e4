package catalog

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/record/tally"
	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/tabletest"
	"example.com/weir/profiles"
)

const day = 24 * time.Hour

var firstDay = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func planWith(t *testing.T, settings string) *plan.Plan {
	folder := testkit.NewFolder(t)
	folder.Write("w.yaml", "name: w\ncollect: {from: in}\n"+
		"steps: [dedup: {fields: [id]}]\nforward: {to: out}\n"+settings)
	p, err := plan.Load(folder.Path("w.yaml"))
	testkit.Must(t, err)
	return p
}

func pastFile(batch uint64) *KnownFile {
	content := source.Content{Hash: fmt.Sprint("text ", batch), Size: 1}
	return &KnownFile{Name: fmt.Sprintf("s%d-1.csv", batch), Content: content, Batch: batch, Opening: Opening{batch}}
}

// pastBatches returns a catalog with a batch a minute. Each has read a file that has gone, of a series of its own
// with a gap. Of every five, one has an open reject, one a settled reject, one a duplicate and one a conflict.
func pastBatches(t *testing.T, count uint64) tabletest.Map {
	stored := tabletest.Map{}
	l, err := Load(stored)
	testkit.Must(t, err)
	sequence := &profiles.Sequence{Pattern: regexp.MustCompile(`(\w+)-(\d+)`)}
	var txn txlog.Txn
	for n := uint64(1); n <= count; n++ {
		l.Head = Head{Batch: n, Published: n, Clock: firstDay.Add(time.Duration(n) * time.Minute), Ages: &Ages{}}
		b := &Batch{Number: n, Since: n - n%3, Claims: NoClaims}
		b.Begin.Clock, b.Outputs = l.Head.Clock, []tally.Output{{Name: fmt.Sprint("out/", n)}}
		pieces := map[int]int{0: 1}
		switch n % 5 {
		case 1:
			b.Rejects, b.Counts.Rejected = pieces, 1
		case 2:
			b.Rejects, b.Counts.Rejected, b.Resolved, b.ResolvedAt = pieces, 1, 1, l.Head.Clock.Add(10*day)
		case 3:
			b.Duplicates = pieces
		case 4:
			b.Conflicts, b.Counts.Conflicts, b.Reread = pieces, 1, true
		}
		f := pastFile(n)
		l.AddBatch(&txn, b, []*File{{Name: f.Name}})
		l.Known.Add(&txn, f)
		l.Known.NoteGone(&txn, f, l.Head.Clock)
		l.NoteName(&txn, f.Name, sequence)
		l.NoteName(&txn, fmt.Sprintf("s%d-3.csv", n), sequence)
	}
	l.Save(&txn)
	apply(stored, &txn)
	return stored
}

// counted counts the keys that are read from a table.
type counted struct {
	tabletest.Map
	reads int
}

func (c *counted) Get(dst, key []byte) ([]byte, error) {
	c.reads++
	return c.Map.Get(dst, key)
}

func (c *counted) Scan(prefix []byte, visit func(key, value []byte) error) error {
	return c.Range(prefix, table.End(prefix), false, visit)
}

func (c *counted) Range(from, to []byte, backwards bool, visit func(key, value []byte) error) error {
	return c.Map.Range(from, to, backwards, func(key, value []byte) error {
		c.reads++
		return visit(key, value)
	})
}

// expire loads a catalog, and commits the expiry of some days after the first.
func expire(t *testing.T, stored tabletest.Map, p *plan.Plan, days int) (*Catalog, Unsettled) {
	l, err := Load(stored)
	testkit.Must(t, err)
	var txn txlog.Txn
	lost, err := l.Expire(&txn, p, plan.TopicsOf("weir", "w"), firstDay.AddDate(0, 0, days), l.Head.Batch+1)
	testkit.Must(t, err)
	apply(stored, &txn)
	return l, lost
}

func TestARunReadsAsMuchAfterManyBatchesAsAfterFew(t *testing.T) {
	p := planWith(t, "")
	reads := func(batches uint64, days int) int {
		stored := &counted{Map: pastBatches(t, batches)}
		expire(t, stored.Map, p, days)
		l, err := Load(stored)
		testkit.Must(t, err)
		now := firstDay.AddDate(0, 0, days)
		var txn txlog.Txn
		l.Known.Age(&txn, nil, now, 1000*day)
		_, expireErr := l.Expire(&txn, p, plan.TopicsOf("weir", "w"), now, l.Head.Batch+1)
		_, claimsErr := l.BatchesWithClaims(p)
		testkit.Must(t, errors.Join(expireErr, claimsErr, l.EachLackingTexts(func(*Batch) error { return nil })))
		old := pastFile(3)
		testkit.Equal(t, "the file of that content", l.Known.WithContent(old.Content).Name, old.Name)
		testkit.Equal(t, "files that start alike", len(l.Known.OpeningNear(old.Opening)), 1)
		l.Known.Add(&txn, pastFile(batches+1))
		testkit.Must(t, l.Err())
		return stored.reads
	}
	for _, days := range []int{1, 200} { // by then only the batches that stay for good are left
		testkit.Equal(t, fmt.Sprint("reads on day ", days), reads(200, days), reads(10, days))
	}
}

func keptBatches(t *testing.T, l *Catalog) string {
	var numbers []uint64
	testkit.Must(t, l.EachBatch(0, l.Head.Batch, false, func(b *Batch) error {
		numbers = append(numbers, b.Number)
		return nil
	}))
	return fmt.Sprint(numbers)
}

func keysOf(stored tabletest.Map, prefixes ...string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(stored)), func(key string) bool {
		return !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	})
}

var indexPrefixes = []string{
	table.CatalogBatchIndex, table.CatalogNameIndex, table.CatalogGapIndex, table.CatalogGoneIndex,
}

func TestEachThingExpiresInItsTimeAndLeavesNoEntry(t *testing.T) {
	stored, p := pastBatches(t, 10), planWith(t, "")
	for _, c := range []struct {
		days int
		kept string
	}{{89, "[1 2 3 4 5 6 7 8 9 10]"}, {91, "[1 2 4 6 7 9]"}, {101, "[1 4 6 9]"}, {999, "[1 4 6 9]"}} {
		l, lost := expire(t, stored, p, c.days)
		testkit.Equal(t, fmt.Sprint("batches on day ", c.days), keptBatches(t, l), c.kept)
		testkit.Equal(t, "what went unsettled", lost, Unsettled{})
	}
	l, lost := expire(t, stored, planWith(t, "rejects: {keep: 1d}"), 999)
	testkit.Equal(t, "batches once rejects expire", keptBatches(t, l), "[]")
	testkit.Equal(t, "what went unsettled", lost, Unsettled{Rejects: 2, Conflicts: 2})
	left := keysOf(stored, table.CatalogFile, table.CatalogBatchIndex, table.CatalogNameIndex, table.CatalogGapIndex)
	testkit.Equal(t, "entries left", fmt.Sprintf("%q", left), "[]")
}

// asReleased returns a catalog as version 2 stores it.
func asReleased(t *testing.T, stored tabletest.Map) tabletest.Map {
	old := maps.Clone(stored)
	testkit.Must(t, table.LoadAll(stored, []byte(table.CatalogGoneFile), format, func(f *KnownFile) error {
		old.Put(f.key(), format.Marshal(f))
		return nil
	}))
	for _, key := range keysOf(old, append(indexPrefixes, table.CatalogGoneFile)...) {
		delete(old, key)
	}
	l, err := Read(old)
	testkit.Must(t, err)
	l.Settings.Indexed = false
	l.Save(old)
	return old
}

func TestAnUpgradeThatIsCutShortEndsWithTheSameCatalog(t *testing.T) {
	want := pastBatches(t, 20)
	errCut := errors.New("cut short")
	for cutAt := 1; ; cutAt++ {
		stored, commits := asReleased(t, want), 0
		upgrade := func() error {
			l, err := Load(stored)
			testkit.Must(t, err)
			testkit.Equal(t, "a known file", l.Known.WithContent(pastFile(3).Content).Batch, 3)
			return l.Upgrade(1000, func(txn *txlog.Txn) error {
				commits++
				if commits == cutAt {
					return errCut
				}
				l.Save(txn)
				apply(stored, txn)
				l.Committed()
				return nil
			})
		}
		wasCut := errors.Is(upgrade(), errCut)
		testkit.Must(t, upgrade())
		if !maps.EqualFunc(stored, want, slices.Equal) {
			t.Fatalf("cut at commit %d, the catalog has\n%q, want\n%q", cutAt, keysOf(stored, ""), keysOf(want, ""))
		}
		if !wasCut {
			testkit.Equal(t, "it took several commits", cutAt > 5, true)
			return
		}
	}
}
