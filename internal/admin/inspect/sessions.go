package inspect

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/quagmt/udecimal"

	"example.com/weir/aggregate"
	"example.com/weir/internal/base/secret"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/record"
	"example.com/weir/internal/storage/table"
)

// Session is an open session or window.
type Session struct {
	Aggregate int    `json:"aggregate" jsonschema:"from 1, as the audit lists them"`
	Branch    string `json:"branch,omitempty"`
	Partition int    `json:"partition"`
	// Key is its `by` fields. Values is the rest of the row that it would make now.
	Key    []Cell `json:"key"`
	Values []Cell `json:"values"`
	// First and Last are of its records, and zero where they do not bear on its closing.
	First      time.Time `json:"first,omitzero"`
	Last       time.Time `json:"last,omitzero"`
	Arrived    time.Time `json:"arrived" jsonschema:"the clock of the batch with its last record"`
	SinceBatch uint64    `json:"since_batch"`
	ClosesAt   time.Time `json:"closes_at,omitzero" jsonschema:"the record time that closes it if no record comes"`
	ClosesBy   string    `json:"closes_by,omitempty" jsonschema:"the rule for that"`
	TimesOutAt time.Time `json:"times_out_at,omitzero"`
}

// Cell is a named value, of one of the Go types that a Record holds.
type Cell struct {
	Name  string `json:"name"`
	Value any    `json:"value"`
	Text  string `json:"text" jsonschema:"as an output file would have it"`
}

// JSONValue is Value, with a decimal as a number.
func JSONValue(c Cell) any {
	if _, isDecimal := c.Value.(udecimal.Decimal); isDecimal {
		return json.Number(c.Text)
	}
	return c.Value
}

// SessionCursor is a place among a workflow's sessions.
type SessionCursor struct {
	Partition, stage int
	key              []byte
}

// Share is about how much of the sessions in some partitions comes before the cursor. Keys begin with a hash.
func (c SessionCursor) Share(partitions int) float64 {
	within := 0.0
	if len(c.key) > 0 {
		within = float64(c.key[0]) / 256
	}
	return (float64(c.Partition) + within) / float64(partitions)
}

// Cursors turns a SessionCursor into text and back. It encrypts, since a cursor holds a key, which may be sensitive.
type Cursors struct{ aead cipher.AEAD }

// Cursors are the same on every node.
func (r *Reader) Cursors() Cursors {
	s := r.Catalog.Settings
	key := sha256.Sum256(fmt.Append(nil, "cursors ", s.WorkflowID, " ", s.Seed))
	block, _ := aes.NewCipher(key[:])              // of a valid size
	aead, _ := cipher.NewGCMWithRandomNonce(block) // for AES
	return Cursors{aead}
}

// Text is what Parse reads.
func (c Cursors) Text(at SessionCursor) string {
	data := append(append(binary.BigEndian.AppendUint16(nil, uint16(at.Partition)), byte(at.stage)), at.key...)
	return base64.RawURLEncoding.EncodeToString(c.aead.Seal(nil, nil, data, nil))
}

// Parse takes no text for the start.
func (c Cursors) Parse(text string) (SessionCursor, error) {
	if text == "" {
		return SessionCursor{}, nil
	}
	data, err := base64.RawURLEncoding.DecodeString(text)
	if err == nil {
		data, err = c.aead.Open(nil, nil, data, nil)
	}
	if err != nil {
		return SessionCursor{}, ErrCursor
	}
	return SessionCursor{int(binary.BigEndian.Uint16(data)), int(data[2]), data[3:]}, nil
}

// SessionSearch picks sessions in one partition.
type SessionSearch struct {
	Homes plan.Homes
	Key   []string        // the first few values of their keys
	Text  *record.Mention // in any value that is shown
	// OpenedBy, unless it is 0, leaves out the sessions that later batches have opened.
	OpenedBy uint64
	Mask     Mask
	From     SessionCursor
	Limit    int // 0 for no limit. One key's sessions are never split

	// Periods, if it is set, counts the sessions, and none is visited. Brief then makes the page a short one.
	Periods *Periods
	Brief   bool
}

// EachSession visits those in the state of the partition that s.From names. It returns where to go on from.
func EachSession(
	p *plan.Plan, table table.Ranger, s SessionSearch, visit func(Session) error,
) (next SessionCursor, err error) {
	budget := pageBudget{items: s.Limit, brief: s.Brief}
	for next = s.From; next.stage < len(p.Stages); next.stage++ {
		stage := &p.Stages[next.stage]
		spec, made := stage.Aggregate, p.Segments[stage.Begins]
		if spec == nil || spec.Rules == nil {
			continue
		}
		leading, possible := plan.ParseKey(s.Key, made.Columns[:len(spec.By)])
		if !possible {
			continue
		}
		search := aggregate.Search{Leading: leading, From: next.key}
		if s.Limit > 0 {
			search.Room = budget.hasRoom
		}
		space, number := stage.KeySpace(s.Homes), slices.Index(p.Numbered(), made)+1
		hidden, timeHidden := s.Mask.inSessions(made)
		next.key, err = aggregate.EachOpen(*spec, space, table, search, func(open *aggregate.OpenSession) error {
			isNewer := s.OpenedBy > 0 && open.Since > s.OpenedBy
			if isNewer || (s.Text != nil && !mentions(open.Row, hidden, s.Text)) {
				return nil
			}
			if s.Periods != nil {
				period := periodOf(open.Row, spec, hidden)
				period.Aggregate, period.Branch = number, made.Branch
				s.Periods.Add(period)
				return nil
			}
			budget.spend(0)
			session := sessionOf(open, spec, made.Columns, hidden)
			session.Aggregate, session.Branch, session.Partition = number, made.Branch, next.Partition
			if timeHidden {
				session.First, session.Last = time.Time{}, time.Time{}
			}
			if timeHidden || (spec.Rules.Window != nil && hidden[len(spec.By)]) {
				session.ClosesAt = time.Time{}
			}
			return visit(session)
		})
		if err != nil || next.key != nil {
			return next, err
		}
	}
	return SessionCursor{Partition: next.Partition + 1}, nil
}

func mentions(row []record.Value, hidden []bool, m *record.Mention) bool {
	for i := range row {
		if !hidden[i] && m.InValue(&row[i]) {
			return true
		}
	}
	return false
}

func sessionOf(open *aggregate.OpenSession, spec *aggregate.Spec, columns []plan.Column, hidden []bool) Session {
	cells := make([]Cell, len(open.Row))
	for slot := range open.Row {
		cells[slot] = Cell{columns[slot].Name, open.Row[slot].Any(), open.Row[slot].String()}
		if hidden[slot] {
			cells[slot].Value, cells[slot].Text = secret.Hidden, secret.Hidden
		}
	}
	s := Session{
		Key: cells[:len(spec.By)], Values: cells[len(spec.By):], First: open.First, Last: open.Last,
		Arrived: open.Arrived, SinceBatch: open.Since, ClosesAt: open.ClosesAt, ClosesBy: open.ClosesBy,
	}
	if spec.Rules.Timeout > 0 {
		s.TimesOutAt = open.Arrived.Add(spec.Rules.Timeout)
	}
	return s
}
