package machine

import (
	"encoding/base64"
	"errors"
	"slices"
	"strings"
	"time"

	"example.com/weir/internal/storage/table"
)

// One request looks at no more than this, so that the partition's work goes on.
const (
	entriesPerRequest = 20_000
	entriesPerListing = 2_000 // as someone waits for all partitions
	bytesPerRequest   = 32 << 20
	// A listing leaves out longer arguments and results, and all failures but the last.
	listedArgsBytes = 1000
	// An answer is full at this size, which leaves room for one more job of any size.
	answerBytes = 200_000
)

// Filter picks jobs. The zero Filter picks all.
type Filter struct {
	ID      string    `json:"id,omitempty"`
	Key     string    `json:"key,omitempty"`
	NoKey   bool      `json:"no_key,omitempty"` // as an empty Key picks any
	States  []State   `json:"states,omitempty"`
	Label   string    `json:"label,omitempty"`
	Handler string    `json:"handler,omitempty"`
	Text    string    `json:"text,omitempty"`   // in the id, key, label, arguments or an error, in any letter case
	Before  time.Time `json:"before,omitzero"`  // enqueued no later
	AsOf    time.Time `json:"as_of,omitzero"`   // changed no later: see Job.ChangedAt
	Reason  string    `json:"reason,omitempty"` // one of Reasons
	From    Position  `json:"from,omitzero"`
	// Masked is for an observer: nothing matches what a job's own marks hide.
	Masked bool `json:"masked,omitempty"`
}

// MarshalText makes a Position a cursor.
func (p Position) MarshalText() ([]byte, error) {
	p.generation = 0
	return base64.RawURLEncoding.AppendEncode(nil, p.key()), nil
}

// UnmarshalText reverses MarshalText.
func (p *Position) UnmarshalText(text []byte) error {
	key, err := base64.RawURLEncoding.AppendDecode(nil, text)
	if err == nil {
		*p, err = parsePosition(key)
	}
	if err != nil {
		return errors.New("that is not the cursor of a listing")
	}
	return nil
}

// Position is where the job is in a listing.
func (j *Job) Position() Position { return j.at }

func (f *Filter) wants(s State) bool { return f.States == nil || slices.Contains(f.States, s) }

func (f *Filter) matches(j *Job) bool {
	if f.Masked && j.Sensitive.Any() {
		visible := *j
		visible.Args, visible.Failures, visible.Error = nil, nil, ""
		if j.Sensitive.Key {
			visible.Key = ""
		}
		j = &visible
	}
	switch {
	case !f.wants(j.State):
	case f.Key != "" && f.Key != j.Key:
	case f.NoKey && j.Key != "":
	case f.Label != "" && f.Label != j.Label:
	case f.Handler != "" && f.Handler != j.Handler:
	case !f.Before.IsZero() && j.EnqueuedAt.After(f.Before):
	case !f.AsOf.IsZero() && j.ChangedAt().After(f.AsOf):
	case f.Reason != "" && f.Reason != j.reason():
	default:
		return f.Text == "" || j.mentions(f.Text)
	}
	return false
}

// mentions reports whether the id, key, label, arguments or an error hold some text, in any letter case.
func (j *Job) mentions(wanted string) bool {
	wanted = strings.ToLower(wanted)
	has := func(text string) bool { return strings.Contains(strings.ToLower(text), wanted) }
	return has(j.ID) || has(j.Key) || has(j.Label) || has(string(j.Args)) ||
		slices.ContainsFunc(j.Failures, func(failure Failure) bool { return has(failure.Error) })
}

// search visits the committed jobs that match, for as long as visit has room. It
// returns where to go on from, which is zero at the end.
func (t *Table) search(f *Filter, mostEntries int, visit func(*Job) (room bool)) (next Position) {
	room, entries, size := true, 0, 0
	look := func(ref string) {
		if j := t.find(ref); j != nil {
			entries++
			size += len(j.Args) + len(j.Result)
			if f.matches(j) {
				room = visit(j)
			}
		}
	}
	if f.ID != "" {
		t.fail(t.store.Scan(prefixed(jobPrefix, f.ID+"\x00"+f.Key), func(key, _ []byte) error {
			look(string(key[1:]))
			if !room {
				return table.ErrStop
			}
			return t.err
		}))
		return next
	}
	for i := max(f.From.index, running); i < indexes && next.index == nowhere; i++ {
		if !f.wants(stateOf[i]) || t.Counts[i] == 0 {
			continue
		}
		from := startOf(i)
		if head := t.heads[i]; head != nil && len(head.entries) > 0 {
			from = head.entries[0].at
		}
		from = slices.MaxFunc([]Position{from, f.From}, Position.Compare)
		step := func(e entry) error {
			if !room || entries >= mostEntries || size >= bytesPerRequest {
				next = e.at
				return table.ErrStop
			}
			if i == running || t.leases.byRef[e.ref] == nil {
				look(e.ref)
			}
			return t.err
		}
		if i == running {
			t.leases.scan(from, step)
		} else {
			t.fail(scan(t.store, t.Generations[i], from, startOf(i+1), false, step))
		}
	}
	return next
}

// list answers with up to limit jobs. Only one that is asked for by id comes whole.
func (t *Table) list(f *Filter, limit int) (a Answer) {
	size := 0
	a.Next = t.search(f, entriesPerListing, func(found *Job) bool {
		j := *found
		if f.ID == "" {
			j.Failures = j.Failures[max(0, len(j.Failures)-1):]
			if len(j.Result) > listedArgsBytes {
				j.Result = nil
			}
			if len(j.Args) > listedArgsBytes {
				j.Args, j.Large.Bytes = nil, int64(len(j.Args))
			}
		}
		a.Jobs = append(a.Jobs, j)
		size += len(j.marshal())
		return len(a.Jobs) < limit && size < answerBytes
	})
	return a
}
