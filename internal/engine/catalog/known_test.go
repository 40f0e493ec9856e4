package catalog

import (
	"testing"
	"time"

	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/tabletest"
)

func TestAFileIsForgottenOnlyLongAfterItHasGone(t *testing.T) {
	table := tabletest.Map{}
	// Each look loads the table again, so what is not saved is lost.
	known := func() *KnownFiles {
		k, err := loadKnown(table, func(err error) { testkit.Must(t, err) })
		testkit.Must(t, err)
		return k
	}
	stays, goes := source.Content{Hash: "stays", Size: 1}, source.Content{Hash: "goes", Size: 1}
	replaced, replacement := source.Content{Hash: "old", Size: 1}, source.Content{Hash: "new", Size: 1}
	known().Add(table, &KnownFile{Name: "a", Content: stays, Batch: 1})
	known().Add(table, &KnownFile{Name: "b", Content: goes, Batch: 1})
	known().Add(table, &KnownFile{Name: "c", Content: replaced, Batch: 1})
	known().Add(table, &KnownFile{Name: "c", Content: replacement, Batch: 2})
	testkit.Equal(t, "the latest content of c", known().Named("c").Content, replacement)

	const remember = 10 * time.Hour
	start := time.Unix(1_800_000_000, 0)
	for _, after := range []time.Duration{0, remember, remember + time.Second} {
		known().Age(table, map[string]source.Stat{"a": {}, "c": {}}, start.Add(after), remember)
		for content, want := range map[source.Content]bool{
			stays: true, replacement: true, goes: after <= remember, replaced: after <= remember,
		} {
			if got := known().WithContent(content) != nil; got != want {
				t.Errorf("after %s, %q is known: %t, want %t", after, content.Hash, got, want)
			}
		}
	}
}
