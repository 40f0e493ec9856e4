package rows

import (
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
)

// Units are read side by side, so a large table makes several.
const unitBytes = 32 << 20

var (
	format   = codec.Format{Name: "what was collected from a database", Version: 1}
	stateKey = []byte(table.RowsState)
)

// state is all that the source knows, but for the keys and the spool.
type state struct {
	identity
	Ranges ranges `json:"ranges,omitzero"`
	// Bases has the columns that rows have been compared in, with today's last.
	Bases [][]string `json:"bases,omitempty"`

	// Refilled means that most rows had changed, in the units after RefilledAfter: see refill.go.
	Refilled      bool `json:"refilled,omitempty"`
	RefilledAfter int  `json:"refilled_after,omitempty"`

	Seed   uint64 `json:"seed"`
	Keys   int64  `json:"keys"`   // ever remembered
	Serial int    `json:"serial"` // of the last unit
}

// unit is some rows in the spool.
type unit struct {
	Source  string `json:"source"`
	Serial  int    `json:"serial"`
	Through string `json:"through"` // the highest cursor that had been read by its end
	Changed bool   `json:"changed,omitempty"`
	Rows    int64  `json:"rows"`
	Size    int64  `json:"size"`
	Batch   uint64 `json:"batch,omitempty"` // that has collected it

	rest []byte // after its last full piece, while it is being written
}

// name says how far the source had got, for `weir adopt`, which has only the names in manifests.
func (u *unit) name() string {
	label := "through"
	if u.Changed {
		label = "changed-through"
	}
	return fmt.Sprintf("%s/%06d-%s-%s.csv", u.Source, u.Serial, label, escaper.Replace(url.QueryEscape(u.Through)))
}

var (
	unitName = regexp.MustCompile(`^(?:postgres|mysql):///.*/(\d+)-(?:changed-)?through-([^/]*)\.csv$`)
	escaper  = strings.NewReplacer("%3A", ":") // as times have many
)

// positionName is where the catalog notes the last unit that was listed, by which a table that has been lost shows.
const positionName = "rows"

func position(serial int, through string) source.Position {
	return source.Position{Name: positionName, Span: source.Span{TopicID: through, To: int64(serial)}}
}

// PositionAfter returns where a source goes on from, if a unit of some name is the last that has been billed.
func PositionAfter(name string) (_ source.Position, isUnit bool) {
	parts := unitName.FindStringSubmatch(name)
	if parts == nil {
		return source.Position{}, false
	}
	serial, _ := strconv.Atoi(parts[1]) // too many digits give the highest
	through, err := url.QueryUnescape(parts[2])
	return position(serial, through), err == nil
}

func (u *unit) key(prefix byte) []byte {
	return binary.BigEndian.AppendUint32([]byte{prefix}, uint32(u.Serial))
}

// add adds some text to a unit, and saves that as it then is.
func (s *Source) add(txn *txlog.Txn, u *unit, texts [][]byte) (err error) {
	text, first := s.own.Shelf.Shelved(u.Serial), len(txn.Writes)
	into, number := s.own.Shelf.Into(txn, u.Serial), int(u.Size/pieceBytes)
	for _, more := range texts {
		u.Size += int64(len(more))
		for len(u.rest)+len(more) >= pieceBytes {
			piece, taken := more[:pieceBytes-len(u.rest)], pieceBytes-len(u.rest)
			if len(u.rest) > 0 {
				piece = append(u.rest, piece...)
			}
			text.Put(into, number, piece)
			number, more, u.rest = number+1, more[taken:], u.rest[:0]
		}
		u.rest = append(u.rest, more...)
	}
	text.Append(into, number, u.rest)
	for _, piece := range txn.Writes[first:] {
		if s.cache != nil && err == nil {
			err = s.cache.put(piece.Key, piece.Value)
		}
	}
	txn.Put(u.key(table.RowsUnit), format.Marshal(u))
	return err
}

// load reads the state and the list of units, as committed.
func (s *Source) load() error {
	s.state, s.saved, s.units = state{}, nil, map[string]*unit{}
	if _, err := table.Load(s.owner, stateKey, format, &s.state); err != nil {
		return err
	}
	return table.LoadAll(s.owner, []byte{table.RowsUnit}, format, func(u *unit) error {
		s.units[u.name()] = u
		return nil
	})
}

// retire takes some units out of the spool. It is told which batch has collected each, or 0 if none has.
func (s *Source) retire(ctx context.Context, isDone func(*unit) (batch uint64, _ bool)) error {
	var txn txlog.Txn
	for name, u := range s.units {
		if batch, done := isDone(u); done {
			u.Batch = batch
			txn.Delete(u.key(table.RowsUnit))
			txn.Put(u.key(table.RowsRetired), format.Marshal(u))
			delete(s.units, name)
		}
	}
	if len(txn.Writes) == 0 {
		return nil
	}
	if !slices.ContainsFunc(s.spooled(), func(u *unit) bool { return !s.holds(u) }) {
		s.cache.clear()
	}
	return s.owner.Commit(ctx, &txn)
}

// sweep deletes the first of the retired units, as far as history no longer has their batches.
func (s *Source) sweep(ctx context.Context, hasHistory func(batch uint64) bool) error {
	const mostWrites = 100_000
	var txn txlog.Txn
	err := table.LoadAll(s.owner, []byte{table.RowsRetired}, format, func(u *unit) error {
		if hasHistory(u.Batch) || len(txn.Writes) > mostWrites {
			return table.ErrStop
		}
		s.own.Shelf.Shelved(u.Serial).Delete(s.own.Shelf.Into(&txn, u.Serial), 0, u.pieces())
		txn.Delete(u.key(table.RowsRetired))
		return nil
	})
	if err != nil {
		return err
	}
	if len(txn.Writes) == 0 {
		return nil
	}
	return s.owner.Commit(ctx, &txn)
}

func (s *Source) holds(u *unit) bool { return u.Changed && s.collect.Changed != "new" }

// holdsRows reports whether rows that have changed wait for someone to say what they mean.
func (s *Source) holdsRows() bool {
	return slices.ContainsFunc(s.spooled(), s.holds)
}

// spooled returns the units that are to be collected, in the order that they were read.
func (s *Source) spooled() []*unit {
	units := slices.SortedFunc(maps.Values(s.units), func(a, b *unit) int { return a.Serial - b.Serial })
	return slices.DeleteFunc(units, s.ignores)
}
