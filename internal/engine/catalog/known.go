package catalog

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"sort"
	"strings"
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
	// Withdrawn means that a correction has taken it back. It is then known only so as not to be collected again.
	Withdrawn   bool      `json:"withdrawn,omitempty"`
	WithdrawnAt time.Time `json:"withdrawn_at,omitzero"` // by the clock that stamps files

	// Of the files of a set:
	IsReplacement bool      `json:"replacement,omitempty"`  // a correction has brought it
	PassedOver    bool      `json:"passed_over,omitempty"`  // it is withdrawn, as a later version came first
	LeftAloneAt   time.Time `json:"left_alone_at,omitzero"` // when other parts were last written over
	CameAgainAt   time.Time `json:"came_again_at,omitzero"` // unchanged, after it was moved or deleted

	// Keyless means that its records left no dedup keys. Otherwise those last until KeysUntil, if that is set.
	Keyless   bool      `json:"keyless,omitempty"`
	KeysUntil time.Time `json:"keys_until,omitzero"`
}

func (f *KnownFile) key() []byte { return []byte(table.CatalogKnownFile + f.Name + "\x00" + f.Hash) }

// IsEmpty reports whether the file is known to have had no record.
func (f *KnownFile) IsEmpty() bool { return f.Size == 0 || (f.Opening != nil && len(f.Opening) == 0) }

// MostCompared is how many of the known files that are alike in one way a new file is compared with.
const MostCompared = 256

// likenesses returns all the ways in which the file can be looked for.
func (f *KnownFile) likenesses() []likeness {
	if f.Withdrawn {
		return []likeness{likeName(f.Name)}
	}
	all := make([]likeness, 0, 4)
	all = append(all, likeName(f.Name), likeContent(f.Content))
	if len(f.Opening) > 0 {
		all = append(all, likeness{sameFirst, f.Opening[0]})
	} else if !f.IsEmpty() && !upload.Is(f.Name) {
		all = append(all, likeness{sameFirst, unknownOpening})
	}
	if len(f.Opening) > 1 {
		all = append(all, likeness{sameSecond, f.Opening[1]})
	}
	return all
}

// KnownFiles is the files that must not be collected again. Those that are in place are in memory, as every
// listing has them. Those that are gone are looked up in the table, and a failure of that is the catalog's Err.
// Its reads are safe for concurrent use.
type KnownFiles struct {
	// alike has the files in place and those that have gone since the last commit, in the order of their batches.
	alike   map[likeness][]*KnownFile
	inPlace map[*KnownFile]bool
	going   map[*KnownFile]bool
	gone    *goneFiles
}

func loadKnown(view table.Ranger, fail func(error)) (*KnownFiles, error) {
	var all []*KnownFile
	err := table.LoadAll(view, []byte(table.CatalogKnownFile), format, func(f *KnownFile) error {
		all = append(all, f)
		return nil
	})
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(all, byBatch)
	k := &KnownFiles{
		alike:   make(map[likeness][]*KnownFile, 4*len(all)),
		inPlace: make(map[*KnownFile]bool, len(all)),
		going:   map[*KnownFile]bool{},
	}
	for _, f := range all {
		k.hold(f)
	}
	k.gone, err = openGone(view, fail)
	return k, err
}

func byBatch(a, b *KnownFile) int { return cmp.Compare(a.Batch, b.Batch) }

func byBatchAndName(a, b *KnownFile) int { return cmp.Or(byBatch(a, b), cmp.Compare(a.Name, b.Name)) }

// hold adds a file to those in memory.
func (k *KnownFiles) hold(f *KnownFile) {
	for _, like := range f.likenesses() {
		k.alike[like] = append(k.alike[like], f)
	}
	if f.GoneAt.IsZero() {
		k.inPlace[f] = true
	}
}

// drop takes some files out of memory. It goes through each list once, as many files can be alike.
func (k *KnownFiles) drop(files map[*KnownFile]bool) {
	done := map[likeness]bool{}
	for f := range files {
		delete(k.inPlace, f)
		for _, like := range f.likenesses() {
			if done[like] {
				continue
			}
			left := slices.DeleteFunc(k.alike[like], func(other *KnownFile) bool { return files[other] })
			if len(left) == 0 {
				delete(k.alike, like)
			} else {
				k.alike[like] = left
				done[like] = true
			}
		}
	}
}

// committed follows a commit.
func (k *KnownFiles) committed() {
	k.gone.committed(len(k.going) > 0)
	k.drop(k.going)
	k.going = map[*KnownFile]bool{}
}

// latest returns the latest files that are alike in some way, oldest first.
func (k *KnownFiles) latest(like likeness, is func(*KnownFile) bool) []*KnownFile {
	files := k.alike[like]
	files = slices.Clone(files[max(0, len(files)-MostCompared):])
	files = slices.DeleteFunc(files, func(f *KnownFile) bool { return !is(f) })
	if gone := k.gone.find(question{like, true, MostCompared}, is); len(gone) > 0 {
		files = append(files, gone...)
		slices.SortStableFunc(files, byBatchAndName)
	}
	return files[max(0, len(files)-MostCompared):]
}

func hasName(name string) func(*KnownFile) bool {
	return func(f *KnownFile) bool { return f.Name == name }
}

func hasContent(c source.Content) func(*KnownFile) bool {
	return func(f *KnownFile) bool { return f.Content == c }
}

func isAny(*KnownFile) bool { return true }

// Named returns what was last collected under a name, or nil.
func (k *KnownFiles) Named(name string) *KnownFile {
	like := likeName(name)
	for _, f := range slices.Backward(k.alike[like]) {
		if f.Name == name {
			return f
		}
	}
	if gone := k.gone.find(question{like, true, 1}, hasName(name)); len(gone) > 0 {
		return gone[0]
	}
	return nil
}

// WithContent returns the first file that had the content, or nil.
func (k *KnownFiles) WithContent(c source.Content) *KnownFile {
	like := likeContent(c)
	first := slices.Clone(k.gone.find(question{like, false, 1}, hasContent(c)))
	if i := slices.IndexFunc(k.alike[like], hasContent(c)); i >= 0 {
		first = append(first, k.alike[like][i])
	}
	if len(first) == 0 {
		return nil
	}
	return slices.MinFunc(first, byBatchAndName)
}

// Versions returns the latest files that had a name, oldest first.
func (k *KnownFiles) Versions(name string) []*KnownFile {
	return k.latest(likeName(name), hasName(name))
}

// Copies returns the latest files that had the content, oldest first.
func (k *KnownFiles) Copies(c source.Content) []*KnownFile {
	return k.latest(likeContent(c), hasContent(c))
}

// OpeningLike returns the latest files that had the same first record, oldest first.
func (k *KnownFiles) OpeningLike(o Opening) []*KnownFile {
	return k.latest(likeness{sameFirst, o[0]}, isAny)
}

// OpeningNear returns the latest files whose first or second record is one of the first two of these.
func (k *KnownFiles) OpeningNear(o Opening) (files []*KnownFile) {
	for _, hash := range o[:min(2, len(o))] {
		files = append(files, k.latest(likeness{sameFirst, hash}, isAny)...)
		files = append(files, k.latest(likeness{sameSecond, hash}, isAny)...)
	}
	return files
}

// OpeningUnknown returns the latest files that may have had any first record.
func (k *KnownFiles) OpeningUnknown() []*KnownFile {
	return k.latest(likeness{sameFirst, unknownOpening}, isAny)
}

// Matching returns the files whose names have a prefix and pass a test.
func (k *KnownFiles) Matching(prefix string, matches func(name string) bool) (files []*KnownFile) {
	for _, among := range []map[*KnownFile]bool{k.inPlace, k.going} {
		for f := range among {
			if strings.HasPrefix(f.Name, prefix) && matches(f.Name) {
				files = append(files, f)
			}
		}
	}
	files = append(files, k.gone.matching(prefix, matches)...)
	slices.SortFunc(files, byBatchAndName)
	return files
}

// SetWithdrawn notes that a correction has taken a file back, or has it count again.
func (k *KnownFiles) SetWithdrawn(w table.Writer, f *KnownFile, withdrawn bool) {
	changed := *f
	changed.Withdrawn, changed.GoneAt = withdrawn, time.Time{}
	changed.WithdrawnAt = time.Now().UTC()
	k.Forget(w, f)
	k.Add(w, &changed)
	if !f.GoneAt.IsZero() {
		k.NoteGone(w, &changed, f.GoneAt)
	}
}

// Change changes something of a file in place that it is not looked for by.
func (k *KnownFiles) Change(w table.Writer, f *KnownFile, change func(*KnownFile)) {
	if f.GoneAt.IsZero() {
		change(f)
		w.Put(f.key(), format.Marshal(f))
	}
}

// InPlace yields the files that have not been found gone.
func (k *KnownFiles) InPlace() iter.Seq[*KnownFile] { return maps.Keys(k.inPlace) }

// Stats yields the name and the Stat of each file in place that is the latest of its name.
func (k *KnownFiles) Stats() iter.Seq2[string, source.Stat] {
	return func(yield func(string, source.Stat) bool) {
		for f := range k.inPlace {
			if k.Named(f.Name) == f && !yield(f.Name, f.Stat) {
				return
			}
		}
	}
}

// Add enters a file as the latest of its name.
func (k *KnownFiles) Add(w table.Writer, f *KnownFile) {
	versions := k.alike[likeName(f.Name)]
	isSame := func(old *KnownFile) bool { return old.Name == f.Name && old.Content == f.Content }
	if i := slices.IndexFunc(versions, isSame); i >= 0 {
		k.Forget(w, versions[i])
	} else if old := k.gone.same(f); old != nil {
		k.Forget(w, old)
	}
	k.hold(f)
	w.Put(f.key(), format.Marshal(f))
}

// Forget drops a file.
func (k *KnownFiles) Forget(w table.Writer, f *KnownFile) {
	if k.inPlace[f] || k.going[f] {
		k.drop(map[*KnownFile]bool{f: true})
		delete(k.going, f)
	}
	if f.GoneAt.IsZero() {
		w.Delete(f.key())
	} else {
		k.gone.remove(w, f)
	}
}

// Confirm notes that a file is under its name as it was collected, with those stamps.
func (k *KnownFiles) Confirm(w table.Writer, f *KnownFile, stat source.Stat) {
	if f.Stat == stat && f.GoneAt.IsZero() {
		return
	}
	if !f.GoneAt.IsZero() {
		k.bringBack(w, f)
	}
	f.Stat = stat
	w.Put(f.key(), format.Marshal(f))
}

// bringBack puts a file that was gone among those in place, in the order of its batch.
func (k *KnownFiles) bringBack(w table.Writer, f *KnownFile) {
	k.Forget(w, f)
	f.GoneAt = time.Time{}
	k.inPlace[f] = true
	for _, like := range f.likenesses() {
		files := k.alike[like]
		after := sort.Search(len(files), func(i int) bool { return files[i].Batch > f.Batch })
		k.alike[like] = slices.Insert(files, after, f)
	}
}

// NoteGone notes that a file is no longer under its name.
func (k *KnownFiles) NoteGone(w table.Writer, f *KnownFile, now time.Time) {
	if f.GoneAt.IsZero() {
		f.GoneAt = now
		k.storeAsGone(w, f)
	}
}

func (k *KnownFiles) storeAsGone(w table.Writer, f *KnownFile) {
	delete(k.inPlace, f)
	k.going[f] = true
	w.Delete(f.key())
	k.gone.put(w, f)
}

// goneAmongInPlace returns the files that are gone, and that catalog version 2 stores with those in place.
func (k *KnownFiles) goneAmongInPlace() (files []*KnownFile) {
	for like, versions := range k.alike {
		for _, f := range versions {
			if like.kind == sameName && !f.GoneAt.IsZero() {
				files = append(files, f)
			}
		}
	}
	slices.SortFunc(files, func(a, b *KnownFile) int {
		return cmp.Or(byBatchAndName(a, b), cmp.Compare(a.Hash, b.Hash))
	})
	return files
}

// Age notes which files are gone or replaced, and forgets those that have been so for long.
func (k *KnownFiles) Age(w table.Writer, present map[string]source.Stat, now time.Time, remember time.Duration) {
	mayBeHere := func(f *KnownFile) bool {
		_, listed := present[f.Name]
		return listed && k.Named(f.Name) == f
	}
	if remember != profiles.Forever {
		for _, f := range slices.DeleteFunc(k.gone.before(now.Add(-remember)), mayBeHere) {
			k.Forget(w, f)
		}
	}
	for f := range k.inPlace {
		if !mayBeHere(f) {
			k.NoteGone(w, f, now)
		}
	}
}
