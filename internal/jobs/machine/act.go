package machine

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/weir/internal/record"
	"example.com/weir/internal/storage/txlog"
)

// Verb is what a person does to jobs.
type Verb string

// The verbs.
const (
	Cancel Verb = "cancel"
	Delete Verb = "delete"
	Retry  Verb = "retry"
	Run    Verb = "run"
	Move   Verb = "move"
	Edit   Verb = "edit"
)

// verbs has the states that each verb can act on, and the word for having done it.
var verbs = map[Verb]struct {
	appliesTo []State
	past      string
}{
	Cancel: {[]State{Delayed, Ready, Retrying}, "cancelled"},
	Delete: {[]State{Delayed, Ready, Retrying, Done, Broken, Cancelled}, "deleted"},
	Retry:  {[]State{Retrying, Broken}, "retried"},
	Run:    {[]State{Delayed, Ready, Retrying, Broken}, "hurried"},
	Move:   {[]State{Delayed, Ready, Retrying, Broken}, "moved"},
	Edit:   {[]State{Delayed, Ready, Retrying, Broken}, "edited"},
}

// AppliesTo returns the states that the verb can act on, which is none for an unknown one.
func (v Verb) AppliesTo() []State { return slices.Clone(verbs[v].appliesTo) }

// Past returns the word that says that the verb was done.
func (v Verb) Past() string { return verbs[v].past }

// Action is a verb and what it needs.
type Action struct {
	Verb Verb `json:"verb"`
	// To is where jobs are moved, or the queue that they are edited, retried or run in. It has no Stream
	// if that may be sealed.
	To Address `json:"to,omitzero"`
	// Queue is the name of To, and LockGroup its group.
	Queue     string `json:"queue,omitempty"`
	LockGroup string `json:"lock_group,omitempty"`
	// What To asks of a job, the argument that the job's present queue locks by, and what that hides.
	Handler      string           `json:"handler,omitempty"`
	NeedsHandler bool             `json:"needs_handler,omitempty"`
	Identities   []string         `json:"identities,omitempty"`
	LockedBy     string           `json:"locked_by,omitempty"`
	Sensitive    record.Sensitive `json:"sensitive,omitzero"`
	// DueArgument says when a job is due, in To.
	DueArgument string `json:"due_argument,omitempty"`
	// For Edit; nil leaves a field as it is.
	Args     json.RawMessage `json:"args,omitempty"`
	Label    *string         `json:"label,omitempty"`
	Priority *int            `json:"priority,omitempty"`
	RunAt    *time.Time      `json:"run_at,omitempty"`
}

// act applies an action to the jobs that match, as far as one round can.
func (t *Table) act(f Filter, action *Action) (a Answer) {
	applies := action.Verb.AppliesTo()
	if f.ID == "" {
		f.States = slices.DeleteFunc(slices.Clone(applies), func(s State) bool { return !f.wants(s) })
	}
	if action.Verb == Delete && t.worthPurging(&f) {
		return Answer{Changed: t.purge(&f)}
	}
	var again *Job // the first that there was no room for
	size := 0
	room := func() bool { return a.Changed < jobsPerRound && size < bytesPerRequest }
	a.Next = t.search(&f, entriesPerRequest, func(j *Job) bool {
		// A job that this makes first in line is taken next, as the scan may be past its new place.
		for j != nil && (f.ID == "" || j.ID == f.ID) && f.matches(j) {
			if !room() {
				again = j
				break
			}
			err := fmt.Errorf("job %s is %s, and %s is for jobs that are %s",
				j.ID, j.State, action.Verb, joinWithOr(applies))
			if slices.Contains(applies, j.State) {
				size += len(j.Args)
				j, err = t.apply(j, action)
			}
			if err != nil {
				a.Refused++
				a.Reason = err.Error()
				break
			}
			a.Changed++
		}
		return room()
	})
	if again != nil && (a.Next.index == nowhere || again.at.Compare(a.Next) < 0) {
		a.Next = again.at
	}
	return a
}

// joinWithOr lists two or more states as a sentence does.
func joinWithOr(states []State) string {
	text := string(states[0])
	for _, s := range states[1 : len(states)-1] {
		text += ", " + string(s)
	}
	return text + " or " + string(states[len(states)-1])
}

// apply does an action to one job. It returns the job that is thereby first in line, if any.
func (t *Table) apply(j *Job, action *Action) (next *Job, err error) {
	switch action.Verb {
	case Cancel:
		next = t.finish(j, cancelled, t.Now)
	case Delete:
		t.dropLarge(j)
		t.moveTo(j, nowhere)
		next = t.leaveLine(j)
	case Retry, Run:
		if j.arrivedBroken() && action.To.Partitions > 0 {
			err = t.readmit(j, action)
		} else {
			t.makeDueNow(j, action.Verb == Run)
		}
	case Move:
		next, err = t.move(j, action)
	case Edit:
		err = t.edit(j, action)
	}
	if err == nil {
		t.emit(action.Verb.Past(), j)
	}
	return next, err
}

// makeDueNow ends a job's wait, and gives a broken one its attempts again. The job keeps its turn if it has one.
func (t *Table) makeDueNow(j *Job, urgent bool) {
	t.willChange(j)
	j.Urgent = j.Urgent || urgent
	if j.State == Broken {
		j.attemptsBeforeRetry, j.FinishedAt = j.Attempts, time.Time{}
	}
	j.RunAt = t.Now
	if j.turn == 0 {
		j.Due = 0
		t.schedule(j)
	} else if !j.Blocked {
		j.Due = min(j.Due, t.Now.UnixMicro())
		t.becomeDue(j)
	} else if first, _ := t.line(j.Key); urgent && j.turn == first {
		t.want(j)
	}
}

// readmit retries or runs a job that its queue refused. It gets the key and the time that a new job would.
func (t *Table) readmit(j *Job, action *Action) error {
	mended := *j
	mended.FinishedAt, mended.Due = time.Time{}, 0
	if mended.Urgent = action.Verb == Run; mended.Urgent {
		mended.RunAt = t.Now
	}
	err := action.admit(&mended)
	switch {
	case err != nil && !mended.Urgent:
		return fmt.Errorf("job %s: %w; mend it first, or use run to start it as it is", j.ID, err)
	case err != nil:
		t.makeDueNow(j, true)
	case mended.Key == j.Key:
		t.willChange(j)
		j.RunAt, j.Urgent, j.Locks = mended.RunAt, mended.Urgent, mended.Locks
		j.FinishedAt, j.Due = time.Time{}, 0
		t.schedule(j)
	case action.To.Stream == "":
		return fmt.Errorf("job %s has a new key, which it cannot take until the queue's rescale or transfer ends", j.ID)
	default: // the key may be another partition's
		t.moveTo(j, nowhere)
		t.send(&mended, action)
	}
	return nil
}

// move deletes a job and sends it to another queue's stream, which one commit does together. It
// returns the job that is thereby first in line, if any.
func (t *Table) move(j *Job, action *Action) (next *Job, err error) {
	moved := *j
	moved.turn = 0
	moved.attemptsBeforeRetry = j.Attempts
	moved.FinishedAt = time.Time{}
	moved.Urgent = false
	moved.Sensitive = j.Sensitive.With(action.Sensitive)
	moved.Handler = cmp.Or(action.Handler, j.Handler)
	if (j.State != Delayed && !j.arrivedBroken()) || j.turn > 0 || !j.RunAt.After(t.Now) {
		moved.RunAt = time.Time{} // or those behind it would overtake it
		moved.Due = min(cmp.Or(j.Due, int64(j.at.serial>>partitionBits)), t.Now.Add(clockTolerance).UnixMicro())
	}
	if err := action.admit(&moved); err != nil {
		return nil, fmt.Errorf("job %s: %w", j.ID, err)
	}
	t.moveTo(j, nowhere)
	t.send(&moved, action)
	return t.leaveLine(j), nil
}

// send adds a job to a queue's stream, in the round's commit.
func (t *Table) send(j *Job, action *Action) {
	if turn, needed := Reservation(action.LockGroup, action.Queue, j, t.Now); needed {
		t.effects.Turns = append(t.effects.Turns, turn)
	}
	to := action.To
	command := Command{Jobs: []Job{*j}, Moved: true}
	t.sent = append(t.sent, txlog.Message{Stream: to.Stream, Partition: to.Of(j), Data: command.Marshal()})
}

// admit holds a job that is moved or mended to what its queue asks of one that is added.
func (a *Action) admit(j *Job) error {
	lock := a.To.Lock
	switch {
	case a.NeedsHandler && j.Handler == "":
		return errors.New("it names no handler, which a job in the standard queue must")
	case j.As != "" && !slices.Contains(a.Identities, j.As):
		return fmt.Errorf("%q is not among the identities of that queue", j.As)
	case lock.Argument == "" || j.Large.Name == "":
	case lock.Argument == a.LockedBy:
		lock = Lock{Required: true} // its key is that argument already
	default:
		return fmt.Errorf("that queue locks by the argument %q, which a move cannot read from a large message; "+
			"add the job there anew", lock.Argument)
	}
	if a.DueArgument != "" && j.RunAt.IsZero() && j.Large.Name == "" {
		var err error
		if j.RunAt, err = DueIn(j.Args, a.DueArgument); err != nil {
			return err
		}
	}
	return lock.Apply(j)
}

// edit changes a job's arguments, label, priority or time to run.
func (t *Table) edit(j *Job, action *Action) error {
	hasTime := j.State != Broken || j.arrivedBroken()
	if action.Args != nil && action.RunAt == nil && hasTime {
		edited := *action
		var err error
		if edited.RunAt, err = action.newDueTime(j); err != nil {
			return err
		}
		action = &edited
	}
	if action.RunAt != nil && !hasTime {
		return fmt.Errorf("job %s is broken, so it has no time to change; retry it", j.ID)
	}
	if action.Args != nil {
		if !action.keepsKey(j) {
			return fmt.Errorf("job %s is locked by %s, which must stay %q; cancel it and add another",
				j.ID, action.To.Lock.Argument, j.Key)
		}
		t.dropLarge(j)
		j.Args = action.Args
	}
	if action.Label != nil {
		j.Label = *action.Label
	}
	if action.Priority != nil {
		j.Priority = *action.Priority
	}
	t.moveTo(j, j.at.index)
	if action.RunAt == nil {
		return nil
	}
	j.RunAt = action.RunAt.UTC().Truncate(time.Microsecond)
	j.Urgent = false
	if j.State == Broken {
		return nil // until it is retried
	}
	if j.State == Retrying || (j.State == Delayed && j.turn > 0 && !j.paced) {
		t.putOff(j, j.at.index, j.RunAt) // it keeps its turn, as when it backs off or snoozes
	} else {
		t.leaveLine(j)
		j.Due = 0
		if j.Schedule != "" && j.Attempts == 0 {
			j.occurrence = later(j.RunAt, t.Now)
		}
		t.schedule(j)
	}
	return nil
}

// newDueTime returns when a job is due by an edit's arguments, or nil if they do not change that.
func (a *Action) newDueTime(j *Job) (*time.Time, error) {
	if a.DueArgument == "" {
		return nil, nil
	}
	due, err := DueIn(a.Args, a.DueArgument)
	if err != nil {
		return nil, err
	}
	if was, unread := DueIn(j.Args, a.DueArgument); unread == nil && was.Equal(due) {
		return nil, nil
	}
	return &due, nil
}

// keepsKey reports whether an edit's arguments leave a job's key as it is, in a queue that locks by an argument.
func (a *Action) keepsKey(j *Job) bool {
	if a.To.Lock.Argument == "" || j.Key == "" {
		return true
	}
	edited := Job{Key: j.Key, Args: a.Args}
	return a.To.Lock.Apply(&edited) == nil && edited.Key == j.Key
}
