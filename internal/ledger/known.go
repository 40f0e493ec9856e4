package ledger

import (
	"cmp"
	"slices"
	"time"

	"example.com/weir/internal/posted"
	"example.com/weir/internal/state"
)

// Content identifies a file's text, after decompression and decoding.
type Content struct {
	Hash string `json:"hash"`
	Size int64  `json:"size"`
}

// Stat is what the source says of a file. While it stays the same, so does the file.
type Stat struct {
	Size          int64  `json:"size"`
	ModifiedNanos int64  `json:"modified"`
	ChangedNanos  int64  `json:"changed,omitempty"` // only in a local folder
	Tag           string `json:"tag,omitempty"`     // an object's ETag
}

// Same reports whether two are of one version of a file. A tag outranks the times.
func (s Stat) Same(other Stat) bool {
	return s == other || (s.Tag != "" && s.Tag == other.Tag && s.Size == other.Size)
}

// KnownFile is one content that was collected under one name.
type KnownFile struct {
	Name string `json:"name"`
	Content
	Stat   Stat      `json:"stat,omitzero"`  // zero if it cannot vouch for the content
	Batch  uint64    `json:"batch"`          // that collected it
	Keep   bool      `json:"keep,omitempty"` // it has a record that is stored nowhere else
	GoneAt time.Time `json:"gone_at,omitzero"`
}

func (f *KnownFile) key() []byte { return []byte(knownPrefix + f.Name + "\x00" + f.Hash) }

// KnownFiles is the files that must not be collected again.
type KnownFiles struct {
	all       map[string]*KnownFile // by key
	latest    map[string]*KnownFile // by name
	byContent map[Content][]*KnownFile
}

func loadKnown(table state.Reader) (*KnownFiles, error) {
	k := &KnownFiles{all: map[string]*KnownFile{}, latest: map[string]*KnownFile{}, byContent: map[Content][]*KnownFile{}}
	return k, state.LoadAll(table, []byte(knownPrefix), format, func(f *KnownFile) error {
		k.index(f)
		return nil
	})
}

func (k *KnownFiles) index(f *KnownFile) {
	k.all[string(f.key())] = f
	k.byContent[f.Content] = append(k.byContent[f.Content], f)
	if latest := k.latest[f.Name]; latest == nil || latest.Batch < f.Batch {
		k.latest[f.Name] = f
	}
}

func (k *KnownFiles) unindex(f *KnownFile) {
	delete(k.all, string(f.key()))
	same := slices.DeleteFunc(k.byContent[f.Content], func(other *KnownFile) bool { return other == f })
	if k.byContent[f.Content] = same; len(same) == 0 {
		delete(k.byContent, f.Content)
	}
	if k.latest[f.Name] == f {
		delete(k.latest, f.Name)
	}
}

// Named returns what was last collected under a name, or nil.
func (k *KnownFiles) Named(name string) *KnownFile { return k.latest[name] }

// WithContent returns a file that had the content, or nil.
func (k *KnownFiles) WithContent(c Content) *KnownFile {
	if same := k.byContent[c]; len(same) > 0 {
		return same[0]
	}
	return nil
}

// SizesOfChanged returns the sizes of the most recent files that are no longer among
// those present as they were, rising.
func (k *KnownFiles) SizesOfChanged(present map[string]Stat, most int) (sizes []int64) {
	var changed []*KnownFile
	for _, f := range k.all {
		if stat, here := present[f.Name]; f.Size > 0 && !posted.Is(f.Name) && (!here || stat != f.Stat) {
			changed = append(changed, f)
		}
	}
	slices.SortFunc(changed, func(a, b *KnownFile) int { return cmp.Or(cmp.Compare(b.Batch, a.Batch), cmp.Compare(a.Size, b.Size)) })
	for _, f := range changed[:min(most, len(changed))] {
		sizes = append(sizes, f.Size)
	}
	slices.Sort(sizes)
	return slices.Compact(sizes)
}

// Save adds a file, or writes one that has been changed.
func (k *KnownFiles) Save(w state.Writer, f *KnownFile) {
	if old := k.all[string(f.key())]; old != f {
		if old != nil {
			k.unindex(old)
		}
		k.index(f)
	}
	w.Put(f.key(), format.Marshal(f))
}

// Age notes which files are gone or replaced, and forgets those that have been so for long.
func (k *KnownFiles) Age(w state.Writer, present map[string]bool, now time.Time, remember time.Duration) {
	for _, f := range k.all {
		switch here := present[f.Name] && k.latest[f.Name] == f; {
		case here && !f.GoneAt.IsZero():
			f.GoneAt = time.Time{}
			k.Save(w, f)
		case here:
		case f.GoneAt.IsZero():
			f.GoneAt = now
			k.Save(w, f)
		case now.Sub(f.GoneAt) > remember:
			k.unindex(f)
			w.Delete(f.key())
		}
	}
}
