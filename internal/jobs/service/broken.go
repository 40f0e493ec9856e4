package service

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/zeebo/xxh3"

	"example.com/weir/internal/jobs/intake"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/record"
	"example.com/weir/profiles"
)

// mostQuotedBytes is how much of a refused job its error can quote.
const mostQuotedBytes = 4000

// admitOrBreak is admit for a job that has nobody to be refused to, and so arrives broken.
// No refusal of admit's could pass by itself, as it does no I/O.
func (s *Service) admitOrBreak(q *profiles.Queue, a intake.Arrival) machine.Job {
	j := a.Job
	if !j.Replace {
		j.ID = cmp.Or(j.ID, a.ID)
	} else if a.ID != "" {
		j.Submission = xxh3.HashString(a.ID) | 1
	}
	if refusal := cmp.Or(a.Fault, s.admit(q, &j)); refusal != nil {
		return s.broken(q, a, refusal)
	}
	return j
}

// broken returns a broken job for a queue, which loses nothing of an arrival. The job has only what is safe to
// retry it with, and its error quotes the rest. It has the arrival's own id, so that it keeps no mended job out.
func (s *Service) broken(q *profiles.Queue, a intake.Arrival, reason error) machine.Job {
	was := a.Job
	now := s.now()
	j := machine.Job{
		Queue: q.Name, ID: cmp.Or(a.ID, machine.NewID()), Args: was.Args, Sensitive: was.Sensitive,
		EnqueuedAt: now, FinishedAt: now,
	}
	rest := map[string]any{}
	keep := func(field, text string, fits bool) string {
		if fits {
			return text
		}
		if text != "" {
			rest[field] = verbatim([]byte(text))
		}
		return ""
	}
	isName := func(text string) bool { return checkText("", text, maxNameBytes) == nil }
	keep("queue", was.Queue, was.Queue == q.Name)
	keep("id", was.ID, false)
	keep("schedule", was.Schedule, false)
	j.Key = keep("key", was.Key, checkText("", was.Key, profiles.MaxKeyBytes) == nil && q.Lock.Argument == "")
	if machine.Lock(q.Lock).Apply(&j) != nil || checkText("", j.Key, profiles.MaxKeyBytes) != nil {
		j.Key, j.Locks = "", false
	}
	j.Label = keep("label", was.Label, isName(was.Label))
	j.Loader = keep("loader", was.Loader, isName(was.Loader))
	j.By = keep("enqueued_by", was.By, isName(was.By))
	j.As = keep("as", was.As, slices.Contains(q.Identities, was.As))
	j.Handler = cmp.Or(keep("handler", was.Handler, isName(was.Handler) && q.Handler == ""), q.Handler)
	if checkOrder(was.Priority, time.Time{}, now) == nil {
		j.Priority = was.Priority
	} else {
		rest["priority"] = was.Priority
	}
	timed := was // the arguments are at hand now, and later may be in a large message
	if takeDueTime(q, &timed) == nil && checkOrder(0, timed.RunAt, now) == nil {
		j.RunAt = timed.RunAt
	} else if !was.RunAt.IsZero() {
		rest["run_at"] = was.RunAt.UTC().Format(time.RFC3339Nano)
	}
	if was.Replace {
		rest["replace"] = true
	}

	if was.Queue != "" && was.Queue != q.Name { // it may be meant for any
		j.Sensitive = j.Sensitive.With(s.anySensitive())
	}
	if len(j.Args) > 0 && (!json.Valid(j.Args) || !utf8.Valid(j.Args)) {
		j.Args, _ = json.Marshal(verbatim(j.Args)) // JSON can hold all of it
		// A mask cannot find the arguments in a text.
		j.Sensitive.All = j.Sensitive.With(sensitiveOf(q)).Any()
	}
	text := fmt.Sprintf("%.1000s", reason)
	if quoted, _ := json.Marshal(rest); len(quoted) > mostQuotedBytes {
		if j.Sensitive.With(sensitiveOf(q)).Key {
			j.Sensitive = j.Sensitive.With(record.Sensitive{Arguments: []string{"key"}})
		}
		rest["args"] = j.Args
		j.Args, _ = json.Marshal(rest)
		text += "; all that it came with is in its arguments"
	} else if len(rest) > 0 {
		text += "; it came with " + string(quoted)
	}
	j.Failures = []machine.Failure{{At: now, Error: text}}
	return j
}

// verbatim returns what JSON can hold of any bytes: text, or else {"base64": TEXT}.
func verbatim(data []byte) any {
	if utf8.Valid(data) {
		return string(data)
	}
	return map[string][]byte{"base64": data}
}

// anySensitive returns the arguments that any queue in the files hides.
func (s *Service) anySensitive() (all record.Sensitive) {
	for _, q := range s.config.Queues {
		all = all.With(sensitiveOf(q))
	}
	return all
}
