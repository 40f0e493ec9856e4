package machine

import (
	"encoding/json"
	"time"

	"example.com/weir/internal/base/codec"
)

var (
	commandFormat = codec.Format{Name: "a queue's command", Version: version}
	answerFormat  = codec.Format{Name: "a queue's answer", Version: version}
)

// Command is a message to a partition.
type Command struct {
	// Asker wants the answer. With none, there is no answer.
	Asker string `json:"asker,omitempty"`

	Jobs    []Job     `json:"-"` // to enqueue
	Moved   bool      `json:"moved,omitempty"`
	Results []Result  `json:"results,omitempty"`
	Renew   []uint64  `json:"renew,omitempty"`
	Marker  time.Time `json:"marker,omitzero"` // see watchLeases
	Take    *Take     `json:"take,omitempty"`

	// These look at committed state, so they must come first in a round.
	Filter *Filter  `json:"filter,omitempty"`
	Limit  int      `json:"limit,omitempty"`  // of the jobs to list
	Action *Action  `json:"action,omitempty"` // in place of a listing
	Needed []string `json:"needed,omitempty"` // asks which of these names in the repository are

	// Starts asks partition 0 for that many starts under the queue's rate limit, this far apart.
	Starts  int           `json:"starts,omitempty"`
	Spacing time.Duration `json:"spacing,omitempty"`
}

// Take leases jobs to an outside consumer.
type Take struct {
	Most   int           `json:"most"`
	Worker string        `json:"worker"`
	Term   time.Duration `json:"term"`
}

// Answer is what became of a Command.
type Answer struct {
	Asker string `json:"asker,omitempty"`

	Jobs   []Job    `json:"-"`                // listed or leased
	Tokens []uint64 `json:"tokens,omitempty"` // of those leased
	Next   Position `json:"next,omitzero"`    // to go on from; zero at the end
	// Changed counts jobs added or acted on, leases that were live and starts granted. Refused counts the rest.
	Changed int    `json:"changed,omitempty"`
	Refused int    `json:"refused,omitempty"`
	Reason  string `json:"reason,omitempty"` // for one of those

	Needed    []string        `json:"needed,omitempty"`
	StartsIn  time.Duration   `json:"starts_in,omitempty"`
	Counts    Counts          `json:"counts,omitzero"`
	First     Position        `json:"first,omitzero"` // of the jobs that could be leased
	Schedules []ScheduleState `json:"schedules,omitempty"`
	Events    []Event         `json:"events,omitempty"` // for a trace
}

// ReadsCommitted reports whether the command must come first in a round.
func (c *Command) ReadsCommitted() bool { return c.Filter != nil || c.Needed != nil }

// Apply carries out a command. Its answer holds once the round is committed.
func (t *Table) Apply(c *Command) (a Answer) {
	switch {
	case c.Action != nil:
		a = t.act(*c.Filter, c.Action)
	case c.Filter != nil:
		a = t.list(c.Filter, c.Limit)
	case c.Take != nil:
		a = t.take(c.Take)
	case c.Starts > 0:
		a = t.grantStarts(c.Starts, c.Spacing)
	}
	count := func(changed bool) {
		if changed {
			a.Changed++
		} else {
			a.Refused++
		}
	}
	t.prefetchAbsent(c.Jobs)
	for i := range c.Jobs {
		if j := c.Jobs[i]; c.Moved {
			t.enqueueMoved(&j)
		} else {
			count(t.Enqueue(&j))
		}
	}
	for _, r := range c.Results {
		count(t.Settle(r))
	}
	for _, token := range c.Renew {
		count(t.Renew(token))
	}
	t.reclaim(c.Marker)
	// Read again after a crash, a command could add what has since been deleted.
	t.dirty = t.dirty || len(c.Jobs)+len(c.Renew) > 0 || c.Action != nil || c.Take != nil
	a.Asker, a.Needed, a.Counts = c.Asker, t.needed(c.Needed), t.Count()
	_, a.First = t.Waiting()
	for i := range t.rules.Schedules {
		s := &t.rules.Schedules[i]
		k := t.progressOf(s)
		a.Schedules = append(a.Schedules, ScheduleState{s.Name, t.rules.Queue, s.Spec, k.next, k.LastID})
	}
	return a
}

// GrantHorizon is how far ahead starts are granted. One that is granted is lost if
// its worker stops, which under a limit of one a day would cost a day.
const GrantHorizon = 5 * time.Second

func (t *Table) grantStarts(n int, spacing time.Duration) (a Answer) {
	a.StartsIn = max(0, t.LastStart.Add(spacing).Sub(t.Now))
	if a.StartsIn <= GrantHorizon {
		a.Changed, t.LastStart, t.dirty = n, t.Now.Add(a.StartsIn+time.Duration(n-1)*spacing), true
	}
	return a
}

func (t *Table) take(take *Take) (a Answer) {
	for size := 0; len(a.Jobs) < take.Most && size < answerBytes; {
		attempt := t.Lease(take.Worker, take.Term)
		if attempt == nil {
			break
		}
		a.Jobs, a.Tokens, size = append(a.Jobs, attempt.Job), append(a.Tokens, attempt.Token), size+len(attempt.marshal())
	}
	return a
}

// A message is its version, its other fields as JSON, and its jobs as they are stored.
func marshal(format codec.Format, fields any, jobs []Job) []byte {
	header := format.Marshal(fields)[1:]
	size := 16
	for i := range jobs {
		size += jobs[i].storedBytes()
	}
	c := coder{data: append(make([]byte, 0, size+len(header)), format.Version)}
	text(&c, &header)
	list(&c, &jobs, (*Job).code)
	return c.data
}

func unmarshal(format codec.Format, data []byte, fields any, jobs *[]Job) error {
	body, err := format.Open(data)
	if err != nil {
		return err
	}
	c := coder{data: body, reading: true, version: data[0]}
	header := []byte(nil)
	text(&c, &header)
	list(&c, jobs, (*Job).code)
	if c.damaged || json.Unmarshal(header, fields) != nil {
		return format.Damaged()
	}
	return nil
}

// Marshal returns the message.
func (c *Command) Marshal() []byte { return marshal(commandFormat, c, c.Jobs) }

// Unmarshal reverses Marshal.
func (c *Command) Unmarshal(data []byte) error { return unmarshal(commandFormat, data, c, &c.Jobs) }

// Marshal returns the message.
func (a *Answer) Marshal() []byte { return marshal(answerFormat, a, a.Jobs) }

// Unmarshal reverses Marshal.
func (a *Answer) Unmarshal(data []byte) error { return unmarshal(answerFormat, data, a, &a.Jobs) }

var spoolFormat = codec.Format{Name: "spooled jobs", Version: version}

// MarshalWithQueues stores jobs away from their queues.
func MarshalWithQueues(batch []Job) []byte {
	queues := make([]string, len(batch))
	for i := range batch {
		queues[i] = batch[i].Queue
	}
	return marshal(spoolFormat, queues, batch)
}

// UnmarshalWithQueues reverses MarshalWithQueues.
func UnmarshalWithQueues(data []byte) (batch []Job, err error) {
	var queues []string
	if err = unmarshal(spoolFormat, data, &queues, &batch); err == nil && len(queues) != len(batch) {
		err = spoolFormat.Damaged()
	}
	for i := 0; err == nil && i < len(batch); i++ {
		batch[i].Queue = queues[i]
	}
	return batch, err
}
