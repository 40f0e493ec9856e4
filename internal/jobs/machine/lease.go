package machine

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"example.com/weir/internal/base/retry"
	"example.com/weir/internal/storage/txlog"
)

// Limits on what a job keeps of its failures.
const (
	keptFailures  = 100
	maxErrorBytes = 2000
)

// Attempt is a job that was leased, and the token that its result must carry.
type Attempt struct {
	Job
	Token uint64 `json:"-"`
}

// Outcome is how an attempt ended.
type Outcome string

// The outcomes. The last two cost no attempt.
const (
	Succeeded Outcome = "done"
	Failed    Outcome = "failed"
	Fatal     Outcome = "broken" // no further attempt
	Snoozed   Outcome = "snoozed"
	Returned  Outcome = "returned" // by a worker that stops
)

// Result ends a lease.
type Result struct {
	Token   uint64        `json:"token"`
	Outcome Outcome       `json:"outcome"`
	Error   string        `json:"error,omitempty"`
	After   time.Duration `json:"after,omitempty"` // the next attempt comes no sooner
}

// Waiting returns where the first job is that could be leased now, and how many have its priority.
func (t *Table) Waiting() (n int, first Position) {
	entries := t.heads[ready].entries
	if len(entries) == 0 {
		return 0, first
	}
	first = entries[0].at
	n, _ = t.heads[ready].find(Position{index: ready, order: first.order + 1})
	return n, first
}

// Behind reports whether there are ready jobs that only the next round can lease.
func (t *Table) Behind() bool { return len(t.heads[ready].entries) == 0 && t.Counts[ready] > 0 }

// ReadAhead fetches together the jobs that the next n calls of Lease will want.
func (t *Table) ReadAhead(n int) {
	entries := t.heads[ready].entries
	var keys [][]byte
	for _, e := range entries[:min(n, len(entries))] {
		if t.changes[e.ref] == nil {
			keys = append(keys, prefixed(jobPrefix, e.ref))
		}
	}
	slices.SortFunc(keys, bytes.Compare)
	t.fail(t.store.Pick(keys, func(key, value []byte) error {
		t.prefetched[string(key[1:])] = t.decode(value)
		return t.err
	}))
}

// Lease starts an attempt at the first ready job, or returns nil. It must not run
// before the round is committed. A lease with no term lasts while the Table does.
func (t *Table) Lease(worker string, term time.Duration) *Attempt {
	head := t.heads[ready]
	if len(head.entries) == 0 {
		return nil
	}
	first := head.entries[0]
	j := t.jobAt(first)
	if t.err != nil {
		return nil
	}
	l := &lease{from: first.at, token: t.random.Uint64() | 1, worker: worker, started: t.Now, term: term}
	head.remove(first.at)
	t.leases.add(l, first.ref, j)
	t.Counts[ready]--
	t.Counts[running]++
	t.dirty = true
	t.Renew(l.token)
	if term == 0 {
		l.until = never
	}
	t.emit("started", l.job)
	return &Attempt{*l.job, l.token}
}

var never = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// Renew gives a lease another term, and reports whether it was live.
func (t *Table) Renew(token uint64) bool {
	l := t.leases.byToken[token]
	if l != nil && l.term > 0 {
		l.until = t.Now.Add(l.term)
		if l.until.Before(t.reclaimAt) {
			t.reclaimAt = l.until
		}
	}
	return l != nil
}

// watchLeases sends a marker to the partition's own stream once a lease seems to have ended. Only when
// that is read back is it sure that no earlier renewal or result is still unread, and then reclaim
// acts.
func (t *Table) watchLeases() {
	if t.Now.Before(t.reclaimAt) || !t.markerSentAt.IsZero() {
		return
	}
	t.reclaimAt = never
	for _, l := range t.leases.byToken {
		if l.until.IsZero() {
			l.until = t.Now.Add(l.term)
		}
		if l.until.Before(t.reclaimAt) {
			t.reclaimAt = l.until
		}
	}
	if !t.Now.Before(t.reclaimAt) {
		t.markerSentAt = t.Now
		t.dirty = true
		t.sent = append(t.sent, txlog.Message{
			Stream: t.rules.Stream, Partition: t.partition, Data: (&Command{Marker: t.Now}).Marshal(),
		})
	}
}

// reclaim fails the attempts whose leases had ended when the marker was sent.
func (t *Table) reclaim(marker time.Time) {
	if marker.IsZero() || !marker.Equal(t.markerSentAt) {
		return
	}
	t.markerSentAt = time.Time{}
	for _, token := range slices.Sorted(maps.Keys(t.leases.byToken)) {
		if l := t.leases.byToken[token]; !marker.Before(l.until) {
			t.Settle(Result{
				Token:   token,
				Outcome: Failed,
				Error:   fmt.Sprintf("%s ended or fell silent while it ran the job", l.job.Worker),
			})
		}
	}
}

// Settle takes an attempt's result, and reports whether its lease was live.
func (t *Table) Settle(r Result) bool {
	l := t.leases.byToken[r.Token]
	if l == nil {
		return false
	}
	t.leases.remove(l)
	t.Counts[running]--
	t.Counts[ready]++
	j := l.job
	j.at = l.from // where the store has it
	t.willChange(j)
	if r.Outcome == Failed && j.Attempts-j.attemptsBeforeRetry >= t.rules.MaxAttempts {
		r.Outcome = Fatal
	}
	switch r.Outcome {
	case Succeeded:
		t.Succeeded++
		t.finish(j, done)
	case Fatal:
		t.noteFailure(j, r.Error)
		t.finish(j, broken)
	case Snoozed:
		j.RunAt = t.Now.Add(r.After)
		t.moveTo(j, delayed)
	case Returned:
		t.moveTo(j, ready)
	default:
		t.noteFailure(j, r.Error)
		j.RunAt = t.Now.Add(max(r.After, t.backoff(j.Attempts-j.attemptsBeforeRetry)))
		t.moveTo(j, retrying)
	}
	t.emit(string(r.Outcome), j)
	if r.Outcome == Snoozed || r.Outcome == Returned {
		j.Attempts--
	}
	j.leased = false
	return true
}

// backoff returns the wait after some failed attempts, which doubles with each. Up to a quarter is
// taken off, so that jobs that failed together do not return together.
func (t *Table) backoff(attempts int) time.Duration {
	backoff := retry.Backoff{Shortest: t.rules.Backoff, Longest: t.rules.MaxBackoff, Failures: attempts - 1}
	wait := backoff.Pause()
	return wait - time.Duration(t.random.Int64N(int64(wait/4)+1))
}

// noteFailure adds the current attempt to a job's failures, and drops the oldest if they are too many.
func (t *Table) noteFailure(j *Job, reason string) {
	t.Failed++
	if len(reason) > maxErrorBytes {
		reason = reason[:maxErrorBytes] + "…"
	}
	// A running attempt shares the list, so it is not changed in place.
	j.Failures = slices.Clip(j.Failures[max(0, len(j.Failures)+1-keptFailures):])
	j.Failures = append(j.Failures, Failure{j.Attempts, t.Now, j.Worker, strings.ToValidUTF8(reason, "\uFFFD")})
}

// finish moves a job to done, broken or cancelled, and frees its key. It returns the job that thereby
// becomes ready, if any.
func (t *Table) finish(j *Job, to index) (next *Job) {
	t.willChange(j)
	j.FinishedAt, j.Urgent = t.Now, false
	if to != broken {
		t.dropLarge(j)
	}
	t.moveTo(j, to)
	return t.leaveLine(j)
}
