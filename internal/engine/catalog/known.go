package catalog

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/connect/source/upload"
	"example.com/weir/internal/storage/table"
	"example.com/weir/profiles"
)

// KnownFile is one content that was collected under one name.
type KnownFile struct {
	Name string `json:"name"`
	source.Content
	Stat  source.Stat `json:"stat,omitzero"`  // zero if it cannot vouch for the content
	Batch uint64      `json:"batch"`          // that collected it
	Keep  bool        `json:"keep,omitempty"` // it has a record that is stored nowhere else
	// GoneAt is when its name was found to be missing, or its text under another name.
	GoneAt time.Time `json:"gone_at,omitzero"`
	// Opening is empty if it has no records, and nil if they are not known, as after an adoption.
	Opening Opening `json:"opening,omitzero"`
	// ResumeAt is where the part starts that was given up, if one was.
	ResumeAt int64 `json:"resume_at,omitempty"`
	// Keyless means that its records left no dedup keys. Otherwise those last until KeysUntil, if that is set.
	Keyless   bool      `json:"keyless,omitempty"`
	KeysUntil time.Time `json:"keys_until,omitzero"`
}

func (f *KnownFile) key() []byte { return []byte(table.CatalogKnownFile + f.Name + "\x00" + f.Hash) }

// IsEmpty reports whether the file is known to have had no record.
func (f *KnownFile) IsEmpty() bool { return f.Size == 0 || (f.Opening != nil && len(f.Opening) == 0) }

// MostCompared is how many of the known files that are alike in one way a new file is compared with.
const MostCompared = 256

// index lists known files by a key, each list in the order of their batches.
type index[K comparable] map[K][]*KnownFile

func (x index[K]) add(key K, f *KnownFile) { x[key] = append(x[key], f) }

func (x index[K]) remove(key K, f *KnownFile) {
	x[key] = slices.DeleteFunc(x[key], func(other *KnownFile) bool { return other == f })
	if len(x[key]) == 0 {
		delete(x, key)
	}
}

func (x index[K]) latest(key K) []*KnownFile {
	files := x[key]
	return files[max(0, len(files)-MostCompared):]
}

// unknownOpening stands for the first record of files whose opening is not known.
const unknownOpening = 0

// KnownFiles is the files that must not be collected again.
type KnownFiles struct {
	byName    index[string]
	byContent index[source.Content]
	byOpening index[uint64] // by first record
	bySecond  index[uint64] // by second record
	inPlace   map[*KnownFile]bool
}

func loadKnown(view table.Reader) (*KnownFiles, error) {
	var all []*KnownFile
	err := table.LoadAll(view, []byte(table.CatalogKnownFile), format, func(f *KnownFile) error {
		all = append(all, f)
		return nil
	})
	slices.SortStableFunc(all, func(a, b *KnownFile) int { return cmp.Compare(a.Batch, b.Batch) })
	k := &KnownFiles{index[string]{}, index[source.Content]{}, index[uint64]{}, index[uint64]{}, map[*KnownFile]bool{}}
	for _, f := range all {
		k.add(f)
	}
	return k, err
}

// firstRecord returns the file's key in byOpening, if it belongs there.
func (f *KnownFile) firstRecord() (key uint64, listed bool) {
	if len(f.Opening) > 0 {
		return f.Opening[0], true
	}
	return unknownOpening, !f.IsEmpty() && !upload.Is(f.Name)
}

func (k *KnownFiles) add(f *KnownFile) {
	k.byName.add(f.Name, f)
	k.byContent.add(f.Content, f)
	if key, listed := f.firstRecord(); listed {
		k.byOpening.add(key, f)
	}
	if len(f.Opening) > 1 {
		k.bySecond.add(f.Opening[1], f)
	}
	if f.GoneAt.IsZero() {
		k.inPlace[f] = true
	}
}

func (k *KnownFiles) remove(f *KnownFile) {
	k.byName.remove(f.Name, f)
	k.byContent.remove(f.Content, f)
	if key, listed := f.firstRecord(); listed {
		k.byOpening.remove(key, f)
	}
	if len(f.Opening) > 1 {
		k.bySecond.remove(f.Opening[1], f)
	}
	delete(k.inPlace, f)
}

// Named returns what was last collected under a name, or nil.
func (k *KnownFiles) Named(name string) *KnownFile {
	if versions := k.byName[name]; len(versions) > 0 {
		return versions[len(versions)-1]
	}
	return nil
}

// WithContent returns a file that had the content, or nil.
func (k *KnownFiles) WithContent(c source.Content) *KnownFile {
	if same := k.byContent[c]; len(same) > 0 {
		return same[0]
	}
	return nil
}

// Versions returns the latest files that had a name, oldest first.
func (k *KnownFiles) Versions(name string) []*KnownFile { return k.byName.latest(name) }

// Copies returns the latest files that had the content, oldest first.
func (k *KnownFiles) Copies(c source.Content) []*KnownFile { return k.byContent.latest(c) }

// OpeningLike returns the latest files that had the same first record, oldest first.
func (k *KnownFiles) OpeningLike(o Opening) []*KnownFile { return k.byOpening.latest(o[0]) }

// OpeningNear returns the latest files whose first or second record is one of the first two of these.
func (k *KnownFiles) OpeningNear(o Opening) (files []*KnownFile) {
	for _, hash := range o[:min(2, len(o))] {
		files = slices.Concat(files, k.byOpening.latest(hash), k.bySecond.latest(hash))
	}
	return files
}

// OpeningUnknown returns the latest files that may have had any first record.
func (k *KnownFiles) OpeningUnknown() []*KnownFile { return k.byOpening.latest(unknownOpening) }

// InPlace yields the files that have not been found gone.
func (k *KnownFiles) InPlace() iter.Seq[*KnownFile] { return maps.Keys(k.inPlace) }

// Add enters a file as the latest of its name.
func (k *KnownFiles) Add(w table.Writer, f *KnownFile) {
	versions := k.byName[f.Name]
	if i := slices.IndexFunc(versions, func(old *KnownFile) bool { return old.Content == f.Content }); i >= 0 {
		k.remove(versions[i])
	}
	k.add(f)
	w.Put(f.key(), format.Marshal(f))
}

// Forget drops a file.
func (k *KnownFiles) Forget(w table.Writer, f *KnownFile) {
	k.remove(f)
	w.Delete(f.key())
}

// Confirm notes that a file is under its name as it was collected, with those stamps.
func (k *KnownFiles) Confirm(w table.Writer, f *KnownFile, stat source.Stat) {
	if f.Stat != stat || !f.GoneAt.IsZero() {
		f.Stat = stat
		f.GoneAt = time.Time{}
		k.inPlace[f] = true
		w.Put(f.key(), format.Marshal(f))
	}
}

// NoteGone notes that a file is no longer under its name.
func (k *KnownFiles) NoteGone(w table.Writer, f *KnownFile, now time.Time) {
	if f.GoneAt.IsZero() {
		f.GoneAt = now
		delete(k.inPlace, f)
		w.Put(f.key(), format.Marshal(f))
	}
}

// Age notes which files are gone or replaced, and forgets those that have been so for long.
func (k *KnownFiles) Age(w table.Writer, present map[string]source.Stat, now time.Time, remember time.Duration) {
	mayBeHere := func(f *KnownFile) bool {
		_, listed := present[f.Name]
		return listed && k.Named(f.Name) == f
	}
	if remember != profiles.Forever {
		var old []*KnownFile
		for _, versions := range k.byName {
			for _, f := range versions {
				if !f.GoneAt.IsZero() && now.Sub(f.GoneAt) > remember && !mayBeHere(f) {
					old = append(old, f)
				}
			}
		}
		for _, f := range old {
			k.Forget(w, f)
		}
	}
	for f := range k.inPlace {
		if !mayBeHere(f) {
			k.NoteGone(w, f, now)
		}
	}
}
