package rows

import (
	"bytes"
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
	"example.com/weir/internal/storage/blob"
	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
)

// Units are read side by side, so a large table makes several.
const unitBytes = 32 << 20

var (
	format   = codec.Format{Name: "what was collected from a database", Version: 1}
	stateKey = []byte(table.RowsState)
	// The text is read three times and soon deleted, so to compress it would cost more than it saves.
	textLayout = blob.Layout{PieceBytes: 256 << 10}
)

// state is all that the source knows, but for the keys and the spool.
type state struct {
	identity
	Ranges ranges `json:"ranges,omitzero"`
	// Bases has the columns that rows have been compared in, with today's last.
	Bases [][]string `json:"bases,omitempty"`

	// Refilled means that most rows had changed, as when a table has been emptied and its keys start again.
	Refilled bool `json:"refilled,omitempty"`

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

func (u *unit) text() blob.Blob { return textLayout.At(u.key(table.RowsText)) }

// add adds some text, and saves the unit as it then is.
func (u *unit) add(w table.Writer, texts [][]byte, rows int64, through string) {
	all := bytes.Join(append([][]byte{u.rest}, texts...), nil) // which w keeps
	u.text().Append(w, int(u.Size/int64(textLayout.PieceBytes)), all)
	u.Size, u.Rows, u.Through = u.Size+int64(len(all)-len(u.rest)), u.Rows+rows, through
	u.rest = all[len(all)-int(u.Size%int64(textLayout.PieceBytes)):]
	w.Put(u.key(table.RowsUnit), format.Marshal(u))
}

func (u *unit) delete(w table.Writer) {
	w.Delete(u.key(table.RowsUnit))
	u.text().Delete(w, 0, textLayout.Pieces(u.Size))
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

// drop deletes some units.
func (s *Source) drop(ctx context.Context, isDone func(*unit) bool) error {
	var txn txlog.Txn
	for _, u := range slices.DeleteFunc(slices.Collect(maps.Values(s.units)), func(u *unit) bool { return !isDone(u) }) {
		u.delete(&txn)
		delete(s.units, u.name())
	}
	if len(txn.Writes) == 0 {
		return nil
	}
	return s.owner.Commit(ctx, &txn)
}

// holdsRows reports whether rows that have changed wait for someone to say what they mean.
func (s *Source) holdsRows() bool {
	return s.collect.Changed != "new" && slices.ContainsFunc(s.spooled(), func(u *unit) bool { return u.Changed })
}

// spooled returns the units that are to be collected, in the order that they were read.
func (s *Source) spooled() []*unit {
	units := slices.SortedFunc(maps.Values(s.units), func(a, b *unit) int { return a.Serial - b.Serial })
	return slices.DeleteFunc(units, s.ignores)
}
