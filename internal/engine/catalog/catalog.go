// Package catalog is the collector's table: a workflow's settings, its batches,
// and the files that it has seen. Its topic, and so every message to users, calls it
// the ledger.
//
// A Catalog is the committed table plus the changes added to the current
// transaction. If that transaction fails, load it again.
// Its past has no bound, so only the present is in memory: the head, the batches under
// way and the files that are in place. The rest is read when it is needed, through indexes.
package catalog

import (
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/connect/sink"
	"example.com/weir/internal/engine/backlog"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/record/tally"
	"example.com/weir/internal/storage/table"
)

var format = codec.Format{Name: "the ledger", Version: 5, Oldest: 2}

var (
	settingsKey = []byte(table.CatalogSettings)
	headKey     = []byte(table.CatalogHead)
)

// Settings are what a workflow keeps for life.
type Settings struct {
	WorkflowID string `json:"workflow_id"`
	Seed       uint64 `json:"seed"` // of dedup fingerprints
	// Dedup is the plan's DedupIdentity, from the first batch that had one.
	Dedup string `json:"dedup,omitempty"`
	// DedupBy is the plan's DedupPlace at that time.
	DedupBy []string `json:"dedup_by,omitempty"`
	// ShortNumerals means that numbers go into dedup keys in one spelling. Keys of
	// catalog version 2 have them as written, and later keys must match those.
	ShortNumerals bool `json:"short_numerals,omitempty"`
	// TrimmedKeys means that the stored keys of dedup, sessions and counters are made of trimmed cells.
	TrimmedKeys bool `json:"trimmed_keys,omitempty"`
	// TrimmedLookups means that lookups followed their trim for those keys. In catalog version 2 they kept spaces.
	TrimmedLookups bool `json:"trimmed_lookups,omitempty"`
	// States is what each stage has stored, as of the latest batch that had it.
	States []State `json:"aggregates,omitempty"`
	// Branches is the plan's BranchDigests at the latest batch.
	Branches map[string]string `json:"branches,omitempty"`
	// Renames lists the edits that have given segments other names, in order.
	Renames []Rename `json:"renames,omitempty"`
	// FileScale is the max_scale_factor that the workflow file had at the last
	// rescale. A file that still says so is behind, not wrong.
	FileScale int `json:"file_scale,omitempty"`
	// LastGeneration is the highest that a rescale has claimed, even one called off.
	LastGeneration int `json:"last_generation,omitempty"`
	// Move, while set, allows no new batch.
	Move *Move `json:"move,omitempty"`
	// File is where the workflow file was at the latest batch.
	File string `json:"file,omitempty"`
	// Lineage relates the state to others that have published to its destination.
	Lineage Lineage `json:"lineage,omitzero"`
	// Indexed means that the indexes are whole: see Upgrade.
	Indexed bool `json:"indexed,omitempty"`
}

// Move is a rescale that has begun.
type Move struct {
	Generation int  `json:"generation"` // that it copies to
	ToKafka    bool `json:"to_kafka,omitempty"`
	// Copied means that there is no way back: that generation takes over.
	Copied bool `json:"copied,omitempty"`
}

// LoadSettings reads only a catalog's settings.
func LoadSettings(view table.Reader) (s Settings, found bool, err error) {
	found, err = table.Load(view, settingsKey, format, &s)
	return s, found, err
}

// Head is where the workflow stands.
type Head struct {
	Batch        uint64            `json:"batch"` // the latest
	Clock        time.Time         `json:"clock,omitzero"`
	Digest       string            `json:"digest,omitempty"` // of the latest batch's plan
	Times        Times             `json:"times,omitzero"`
	Feeders      map[string]Feeder `json:"feeders,omitempty"` // files are one, with no name
	ForgetBefore time.Time         `json:"forget_before,omitzero"`
	Ages         *Ages             `json:"ages,omitempty"`
	Bases        []UsedBasis       `json:"bases,omitempty"` // the latest first
	// Sensitive is the input columns that any feeder has ever marked so.
	Sensitive []string `json:"sensitive,omitempty"`
	// Sent is the records in all earlier batches, by partition.
	Sent []int64 `json:"sent,omitempty"`
	// Spared is how many records partial groups have ever spared each partition.
	Spared []int64 `json:"spared,omitempty"`
	// Closed is no earlier than the end of any window that was closed before the latest batch, or that the batch
	// closes other than by Times. It is nil before the first batch, and in a catalog of an earlier release.
	Closed *time.Time `json:"closed,omitempty"`
	// Open is set while the latest batch is being collected.
	Open *Progress `json:"open,omitempty"`
	// References tells what the partitions have been sent of each lookup's file.
	References []string `json:"references,omitempty"`
	Actions    uint64   `json:"actions,omitempty"` // so far
	Skipped    Skipped  `json:"skipped,omitzero"`  // since the last batch that began here

	// HistoryFrom is the first batch that can be run again, or 0 if none can until the next has begun.
	HistoryFrom  uint64 `json:"history_from,omitempty"`
	HistoryBytes int64  `json:"history_bytes,omitempty"`

	// Unmet is the first batch with claims that no correction has yet tried to meet, or 0.
	Unmet uint64 `json:"unmet,omitempty"`

	// Corrected is the latest batch that is a correction, or 0.
	Corrected uint64 `json:"corrected,omitempty"`

	// As of the latest finished batch:
	Held Held `json:"held,omitzero"`
	// HeldBy names the accounts of Held, and Parked is what branches hold that have left the workflow.
	HeldBy    Accounts  `json:"held_by,omitzero"`
	Parked    Holdings  `json:"parked,omitzero"`
	TimeoutAt time.Time `json:"timeout_at,omitzero"`
	// Published is the latest batch that has its manifest, and Manifest the next on its way out.
	Published uint64     `json:"published,omitempty"`
	Finishing uint64     `json:"finishing,omitempty"` // the latest whose manifest may be in a table
	Manifest  sink.State `json:"manifest,omitzero"`
}

// LoadHead reads only a catalog's head.
func LoadHead(view table.Reader) (h Head, err error) {
	_, err = table.Load(view, headKey, format, &h)
	return h, err
}

// TotalSent returns the records ever sent to each partition.
func (h *Head) TotalSent() []int64 {
	if h.Open == nil {
		return h.Sent
	}
	total := slices.Clone(h.Open.Sent)
	for partition, earlier := range h.Sent {
		total[partition] += earlier
	}
	return total
}

// CheckPartitions refuses another partition count than that of the latest batch or rescale. The topics
// alone cannot show that, if all the partitioned ones were changed alike.
func (h *Head) CheckPartitions(count int) error {
	if had := len(h.TotalSent()); had > 0 && had != count {
		return fmt.Errorf("the workflow's topics have %d partitions, and its ledger was kept for %d; "+
			"only `weir rescale` may change the count, so restore the topics as they were", count, had)
	}
	return nil
}

// Progress is how far a batch has been collected.
type Progress struct {
	File   int          `json:"file"`
	Block  int          `json:"block"`
	Counts tally.Counts `json:"counts"` // of that file so far
	Keep   bool         `json:"keep,omitempty"`
	Sent   []int64      `json:"sent"` // records, by partition
}

// Catalog is the table's content.
type Catalog struct {
	table    table.Ranger
	Settings Settings
	Head     Head
	// Recent has, in order, at least the batches that have no manifest yet, and the latest.
	Recent []*Batch
	Known  *KnownFiles // nil after Read
	// Series has at least those in which the open batch has shown a gap.
	Series   map[string]*Series
	Rejected map[string]*RejectedFile

	inMemory     map[uint64]*Batch   // Recent and those loaded since, with nil for one that is deleted
	builtIndexes map[string][][]byte // by prefix, until they are stored
	unread       unreadLines         // of the open batch, after Load
	failure      error
}

// Load reads a catalog. An empty one gets new settings, which Save commits.
func Load(table table.Ranger) (*Catalog, error) {
	l, err := Read(table)
	if err != nil {
		return nil, err
	}
	if l.Head.Ages == nil { // for agesOfBatches
		if err := l.loadRecent(0); err != nil {
			return nil, err
		}
	}
	if l.Head.Open != nil {
		if _, err := l.SeriesWithGaps(); err != nil {
			return nil, err
		}
		files, err := l.Files(l.Head.Batch)
		if err != nil {
			return nil, err
		}
		l.unread = l.countLines(files)
	}
	l.Known, err = loadKnown(table, l.fail)
	return l, err
}

// Read is Load for one who only looks.
func Read(view table.Ranger) (*Catalog, error) {
	settings, found, err := LoadSettings(view)
	if err != nil {
		return nil, err
	}
	l := &Catalog{
		table:        view,
		Settings:     settings,
		Series:       map[string]*Series{},
		Rejected:     map[string]*RejectedFile{},
		inMemory:     map[uint64]*Batch{},
		builtIndexes: map[string][][]byte{},
	}
	if !found {
		var random [16]byte
		_, _ = rand.Read(random[:]) // never fails
		l.Settings = Settings{
			WorkflowID: hex.EncodeToString(random[:6]), Seed: binary.BigEndian.Uint64(random[8:]), Indexed: true,
		}
	}
	if l.Head, err = LoadHead(view); err != nil {
		return nil, err
	}
	if err := l.loadRecent(l.Head.firstRecent()); err != nil {
		return nil, err
	}
	return l, RejectedFiles(view, func(r *RejectedFile) error {
		l.Rejected[r.Name] = r
		return nil
	})
}

// Err returns the first failure to look up a known file or a series. Those look-ups then
// answer as if there were none, so nothing that follows from them may be committed.
func (l *Catalog) Err() error { return l.failure }

func (l *Catalog) fail(err error) {
	if err != nil && l.failure == nil {
		l.failure = err
	}
}

// Committed must follow each commit of the changes.
func (l *Catalog) Committed() { l.Known.committed() }

func loadRange[T any](view table.Ranger, from, to []byte, backwards bool, limit int) (all []*T, err error) {
	err = view.Range(from, to, backwards, func(_, data []byte) error {
		if len(all) == limit {
			return table.ErrStop
		}
		all = append(all, new(T))
		return format.Unmarshal(data, all[len(all)-1])
	})
	return all, err
}

// Save writes the settings and the head.
func (l *Catalog) Save(w table.Writer) {
	w.Put(settingsKey, format.Marshal(l.Settings))
	w.Put(headKey, format.Marshal(l.Head))
}

// Status returns what workers need to know of the catalog.
func (l *Catalog) Status() backlog.CatalogStatus {
	return backlog.CatalogStatus{
		Batch: l.Head.Batch, Published: l.Head.Published, TimeoutAt: l.Head.TimeoutAt, Moving: l.Settings.Move != nil,
		Unread: l.unread.from(l.Head.Open), HistoryFrom: l.Head.HistoryFrom, HistoryBytes: l.Head.HistoryBytes,
	}
}

// SaveReference keeps a lookup's file, so that a batch that is resumed has the same.
func (l *Catalog) SaveReference(w table.Writer, index int, r frame.Reference) {
	w.Put(numbered(table.CatalogReference, uint64(index)), format.Marshal(r))
}

// Reference returns a lookup's file as the latest batch had it.
func (l *Catalog) Reference(index int) (r frame.Reference, err error) {
	found, err := table.Load(l.table, numbered(table.CatalogReference, uint64(index)), format, &r)
	if err == nil && !found {
		err = format.Damaged()
	}
	return r, err
}
