package catalog

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/tabletest"
)

// apply commits a transaction to a table, and empties it.
func apply(table tabletest.Map, txn *txlog.Txn) {
	for _, w := range txn.Writes {
		switch {
		case w.Table != "":
		case w.Value == nil:
			table.Delete(w.Key)
		default:
			table.Put(w.Key, w.Value)
		}
	}
	*txn = txlog.Txn{}
}

func describe(files ...*KnownFile) (text string) {
	for _, f := range files {
		if f != nil {
			text += fmt.Sprintln(f.Name, f.Hash, f.Batch, f.GoneAt.Unix())
		}
	}
	return text
}

// knownModel is all known files in one list, oldest first.
type knownModel []*KnownFile

func (m knownModel) where(is func(*KnownFile) bool) []*KnownFile {
	return slices.DeleteFunc(slices.Clone(m), func(f *KnownFile) bool { return !is(f) })
}

func (m knownModel) named(name string) *KnownFile {
	if versions := m.where(hasName(name)); len(versions) > 0 {
		return versions[len(versions)-1]
	}
	return nil
}

func TestKnownFilesAnswerAsOneListWould(t *testing.T) {
	const remember = 40 * time.Second
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		table, txn := tabletest.Map{}, &txlog.Txn{}
		load := func() *KnownFiles {
			k, err := loadKnown(table, func(err error) { testkit.Must(t, err) })
			testkit.Must(t, err)
			return k
		}
		k := load()
		var model knownModel
		for step := range uint64(200) {
			now := time.Unix(1_800_000_000+int64(step), 0)
			name, text := fmt.Sprint("name ", random.IntN(5)), random.Uint64N(6)
			content := source.Content{Hash: fmt.Sprint("text ", text), Size: 1}
			opening := Opening{1 + text%3, 1 + text%4}
			switch latest := model.named(name); random.IntN(6) {
			case 0, 1:
				f := KnownFile{Name: name, Content: content, Batch: step, Opening: opening}
				model = append(model.where(func(old *KnownFile) bool { return old.goneID() != f.goneID() }), new(f))
				k.Add(txn, &f)
			case 2:
				if latest != nil {
					latest.GoneAt = time.Time{}
					k.Confirm(txn, k.Named(name), source.Stat{Size: 1})
				}
			case 3:
				// A listing comes after a commit.
				apply(table, txn)
				k.committed()
				model = model.where(func(f *KnownFile) bool {
					return f == latest || f.GoneAt.IsZero() || now.Sub(f.GoneAt) <= remember
				})
				for _, f := range model.where(func(f *KnownFile) bool { return f != latest && f.GoneAt.IsZero() }) {
					f.GoneAt = now
				}
				k.Age(txn, map[string]source.Stat{name: {}}, now, remember)
			case 4:
				apply(table, txn)
				k = load()
			}
			what := fmt.Sprintf("seed %d, step %d: ", seed, step)
			copies := model.where(hasContent(content))
			testkit.Equal(t, what+"Named", describe(k.Named(name)), describe(model.named(name)))
			testkit.Equal(t, what+"Versions", describe(k.Versions(name)...), describe(model.where(hasName(name))...))
			testkit.Equal(t, what+"Copies", describe(k.Copies(content)...), describe(copies...))
			first := copies[:min(1, len(copies))]
			testkit.Equal(t, what+"WithContent", describe(k.WithContent(content)), describe(first...))
			alike := model.where(func(f *KnownFile) bool { return f.Opening[0] == opening[0] })
			testkit.Equal(t, what+"OpeningLike", describe(k.OpeningLike(opening)...), describe(alike...))
		}
		for _, later := range []time.Duration{0, 2 * remember} {
			apply(table, txn)
			load().Age(txn, nil, time.Unix(1_900_000_000, 0).Add(later), remember)
		}
		apply(table, txn)
		testkit.Equal(t, "keys left once all is forgotten", len(table), 0)
	}
}
