package catalog

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/storage/table"
)

// likeness is a way in which known files can be alike, and a hash of what they share.
type likeness struct {
	kind byte
	hash uint64
}

const (
	sameName    = 'n'
	sameContent = 'c'
	sameFirst   = '1' // record
	sameSecond  = '2'
	// byGoing is the part of the same index that has all files that are gone, by when they went.
	byGoing = 't'
)

// unknownOpening stands for the first record of files whose opening is not known.
const unknownOpening = 0

func likeName(name string) likeness { return likeness{sameName, xxh3.HashString(name)} }

func likeContent(c source.Content) likeness { return likeness{sameContent, xxh3.HashString(c.Hash)} }

func (like likeness) prefix() []byte {
	return binary.BigEndian.AppendUint64(append([]byte(table.CatalogGoneIndex), like.kind), like.hash)
}

// goneID is what follows the prefix in the key of a file that is gone.
func (f *KnownFile) goneID() string {
	return string(binary.BigEndian.AppendUint64([]byte(f.Name+"\x00"), xxh3.HashString(f.Hash)))
}

func goingPrefix() []byte { return append([]byte(table.CatalogGoneIndex), byGoing) }

// indexKeys returns the entries of a file that is gone.
func (f *KnownFile) indexKeys() [][]byte {
	id := f.goneID()
	keys := [][]byte{append(appendTime(goingPrefix(), f.GoneAt), id...)}
	for _, like := range f.likenesses() {
		keys = append(keys, append(binary.BigEndian.AppendUint64(like.prefix(), f.Batch), id...))
	}
	return keys
}

// goneFiles is the known files that are no longer under their names. They can be many
// millions, so they stay in the table. Its reads are safe for concurrent use.
type goneFiles struct {
	table table.Ranger
	fail  func(error)

	mu sync.Mutex
	// none spares all reads while the table has no such file.
	none bool
	// These hold until the next commit.
	byID    map[string]*KnownFile // nil for one that is not there, or has been removed
	answers map[question][]*KnownFile
}

// question is one for the earliest or the latest few files that are alike.
type question struct {
	like   likeness
	latest bool
	most   int
}

func openGone(view table.Ranger, fail func(error)) (*goneFiles, error) {
	g := &goneFiles{table: view, fail: fail, none: true}
	g.committed(false)
	return g, view.Scan([]byte(table.CatalogGoneFile), func(_, _ []byte) error {
		g.none = false
		return table.ErrStop
	})
}

// committed follows a commit, which may have added files.
func (g *goneFiles) committed(added bool) {
	g.none = g.none && !added
	g.byID = map[string]*KnownFile{}
	g.answers = map[question][]*KnownFile{}
}

// load needs g.mu.
func (g *goneFiles) load(id string) (*KnownFile, error) {
	f, seen := g.byID[id]
	if seen {
		return f, nil
	}
	f = &KnownFile{}
	found, err := table.Load(g.table, []byte(table.CatalogGoneFile+id), format, f)
	if !found || err != nil {
		return nil, err
	}
	g.byID[id] = f
	return f, nil
}

// loadListed is load for a file that the index has.
func (g *goneFiles) loadListed(id []byte) (*KnownFile, error) {
	f, err := g.load(string(id))
	if _, seen := g.byID[string(id)]; err == nil && !seen {
		err = format.Damaged()
	}
	return f, err
}

// same returns the file that has another's name and content, or nil.
func (g *goneFiles) same(other *KnownFile) *KnownFile {
	if g.none {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	f, err := g.load(other.goneID())
	g.fail(err)
	return f
}

// find answers a question, oldest first. is tells the files that are meant from any that only share the hash.
func (g *goneFiles) find(q question, is func(*KnownFile) bool) []*KnownFile {
	if g.none {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	// With no file of some likeness, which is usual, one read answers all questions on it.
	anyAtAll := question{like: q.like}
	if _, empty := g.answers[anyAtAll]; empty {
		return nil
	}
	isStale := func(f *KnownFile) bool { return !is(f) || g.byID[f.goneID()] == nil }
	if files, asked := g.answers[q]; asked && len(files) > 0 && !slices.ContainsFunc(files, isStale) {
		return files
	}
	var files []*KnownFile
	empty := true
	prefix := q.like.prefix()
	err := g.table.Range(prefix, table.End(prefix), q.latest, func(key, _ []byte) error {
		empty = false
		f, err := g.loadListed(key[len(prefix)+8:])
		if f != nil && is(f) {
			files = append(files, f)
		}
		if len(files) == q.most {
			return cmp.Or(err, table.ErrStop)
		}
		return err
	})
	g.fail(err)
	if q.latest {
		slices.Reverse(files)
	}
	if empty {
		q = anyAtAll
	}
	g.answers[q] = files
	return files
}

func (g *goneFiles) matching(prefix string, matches func(name string) bool) (files []*KnownFile) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.fail(g.table.Scan([]byte(table.CatalogGoneFile+prefix), func(key, _ []byte) error {
		id := string(key[len(table.CatalogGoneFile):])
		if name, _, _ := strings.Cut(id, "\x00"); !matches(name) {
			return nil
		}
		f, err := g.load(id)
		if f != nil {
			files = append(files, f)
		}
		return err
	}))
	return files
}

// before returns the files that went before a time.
func (g *goneFiles) before(t time.Time) (files []*KnownFile) {
	g.mu.Lock()
	defer g.mu.Unlock()
	prefix := goingPrefix()
	g.fail(g.table.Range(prefix, upTo(prefix, t), false, func(key, _ []byte) error {
		f, err := g.loadListed(key[len(prefix)+timeBytes:])
		if f != nil && f.GoneAt.Before(t) {
			files = append(files, f)
		}
		return err
	}))
	return files
}

// put stores a file. It is found only after the commit.
func (g *goneFiles) put(w table.Writer, f *KnownFile) {
	w.Put([]byte(table.CatalogGoneFile+f.goneID()), format.Marshal(f))
	reindex(w, nil, f.indexKeys())
}

func (g *goneFiles) remove(w table.Writer, f *KnownFile) {
	w.Delete([]byte(table.CatalogGoneFile + f.goneID()))
	reindex(w, f.indexKeys(), nil)
	g.byID[f.goneID()] = nil
}
