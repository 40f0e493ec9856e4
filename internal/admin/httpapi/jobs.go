package httpapi

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"example.com/weir/internal/admin/auth"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/jobs/service"
)

// NewJob is a job to add.
type NewJob struct {
	Args     json.RawMessage `json:"args,omitempty"`
	Key      string          `json:"key,omitempty"`
	ID       string          `json:"id,omitempty"`
	Label    string          `json:"label,omitempty"`
	Priority int             `json:"priority,omitempty"`
	Handler  string          `json:"handler,omitempty"`
	Loader   string          `json:"loader,omitempty"`
	As       string          `json:"as,omitempty"`
	Replace  bool            `json:"replace,omitempty" jsonschema:"take the place of a waiting job with this id and key"`
	Schedule string          `json:"schedule,omitempty" jsonschema:"a recurrence to repeat on, such as daily-at-8"`
	When
}

// Added is the id of a job, or those of an array of jobs.
type Added struct {
	ID  string   `json:"id,omitempty"`
	IDs []string `json:"ids,omitzero"`
}

func (a queueAPI) enqueue(r *request) (any, error) {
	body, err := r.body()
	posted := make([]NewJob, 1)
	many := bytes.HasPrefix(body, []byte("["))
	if err == nil && many {
		posted, err = decodeJobs(body)
	} else if err == nil {
		err = decodeJob(body, &posted[0])
	}
	err = cmp.Or(err, r.checkLoaders(posted))
	key := r.Header.Get(keyHeader)
	batch := make([]machine.Job, len(posted))
	for i := 0; err == nil && i < len(batch); i++ {
		p := posted[i]
		if string(p.Args) == "null" {
			p.Args = nil
		}
		batch[i] = machine.Job{
			Queue:    r.PathValue("queue"),
			ID:       p.ID,
			Key:      p.Key,
			Label:    p.Label,
			Priority: p.Priority,
			Handler:  p.Handler,
			Loader:   p.Loader,
			Args:     p.Args,
			By:       r.Name,
			As:       p.As,
			Replace:  p.Replace,
			Schedule: p.Schedule,
		}
		if p.Replace && key != "" { // or else it would replace itself when it is sent again
			batch[i].Submission = xxh3.HashStringSeed(key, uint64(i)) | 1
		}
		if batch[i].RunAt, err = p.time(a.Options().Now()); err != nil && many {
			err = fmt.Errorf("job %d: %w", i+1, err)
		}
	}
	if err != nil {
		return nil, err
	}
	receipt, err := a.Post(r.Context(), batch)
	switch receipt {
	case service.Added:
		r.status = http.StatusCreated
	case service.Existed:
		r.status = http.StatusOK
	case service.Accepted:
		r.status = http.StatusAccepted
	}
	if !many {
		return Added{ID: batch[0].ID}, err
	}
	added := Added{IDs: []string{}}
	for i := range batch {
		added.IDs = append(added.IDs, batch[i].ID)
	}
	return added, err
}

// checkLoaders keeps loaders from limited roles, as one belongs to no queue and may read any queue's data.
func (r *request) checkLoaders(posted []NewJob) error {
	if !slices.ContainsFunc(posted, func(j NewJob) bool { return j.Loader != "" }) {
		return nil
	}
	if err := r.needEverywhere(auth.Enqueuer); err != nil {
		return fmt.Errorf("a job names a loader: %w", err)
	}
	return nil
}

// checkLoaderEdit likewise keeps from them the arguments of a job that has one, as those say what it reads.
func (a queueAPI) checkLoaderEdit(r *request, f machine.Filter) error {
	refusal := r.needEverywhere(auth.Admin)
	if refusal == nil {
		return nil
	}
	j, err := a.Get(r.Context(), r.PathValue("queue"), f.ID, f.Key)
	if err != nil || j.Loader == "" {
		return err
	}
	return fmt.Errorf("the job's arguments are for a loader: %w", refusal)
}

func decodeJob(text []byte, into *NewJob) error {
	if string(text) == "null" {
		return invalid("a job is an object, not null")
	}
	return decode(text, into)
}

// decodeJobs stops at the limit, as a small body can stand for very many jobs.
func decodeJobs(array []byte) (posted []NewJob, err error) {
	if !json.Valid(array) {
		return nil, decode(array, &struct{}{})
	}
	decoder := json.NewDecoder(bytes.NewReader(array))
	_, err = decoder.Token()
	for err == nil && decoder.More() {
		if len(posted) == service.MaxJobsAtOnce {
			return nil, failure{
				http.StatusRequestEntityTooLarge,
				invalid("at most %d jobs can be added at once", service.MaxJobsAtOnce),
			}
		}
		var one json.RawMessage
		posted, err = append(posted, NewJob{}), decoder.Decode(&one)
		if err == nil {
			err = decodeJob(one, &posted[len(posted)-1])
		}
		if err != nil {
			err = fmt.Errorf("job %d: %w", len(posted), err)
		}
	}
	return posted, err
}

// filter refuses an empty value, or a slip could widen a deletion.
func (r *request) filter() (f machine.Filter, err error) {
	f.ID = r.PathValue("id")
	filters := map[string]*string{
		"key": &f.Key, "label": &f.Label, "handler": &f.Handler, "text": &f.Text, "reason": &f.Reason,
	}
	for name, text := range filters {
		*text = r.query.Get(name)
		if r.query.Has(name) && (*text == "" || len(r.query[name]) > 1) {
			return f, invalid("%s needs exactly one value", name)
		}
	}
	for _, states := range r.query["state"] {
		for state := range strings.SplitSeq(strings.ToLower(states), ",") {
			f.States = append(f.States, machine.State(state))
			if !slices.Contains(machine.States(), machine.State(state)) {
				return f, invalid("state: %.100q is not one of %v", state, machine.States())
			}
		}
	}
	f.AsOf, err = r.time("as_of")
	return f, err
}

// ShownJob is a job, with what keeps an act from applying to it twice.
type ShownJob struct {
	machine.Job
	ChangedAt time.Time `json:"changed_at" jsonschema:"as an act's as_of, it spares the job if that has changed since"`
}

// JobPage is a part of a listing.
type JobPage struct {
	Jobs []ShownJob       `json:"jobs"`
	Next machine.Position `json:"next,omitzero"`
}

func show(j machine.Job, mask service.Mask) ShownJob {
	mask.Job(&j)
	return ShownJob{j, j.ChangedAt()}
}

func (a queueAPI) tally(r *request) (any, error) {
	f, err := r.filter()
	if err != nil {
		return nil, err
	}
	mask := a.mask(r, r.PathValue("queue"))
	if !mask.Filter(&f) {
		return nil, errSearch
	}
	t, err := a.Tally(r.Context(), r.PathValue("queue"), f, machine.Verb(r.query.Get("verb")))
	mask.Tally(&t)
	return t, err
}

func (a queueAPI) list(r *request) (any, error) {
	f, err := r.filter()
	limit, limitErr := r.limit()
	if err := cmp.Or(err, limitErr); err != nil {
		return nil, err
	}
	if from := r.query.Get("from"); from != "" {
		if err := f.From.UnmarshalText([]byte(from)); err != nil {
			return nil, invalid("from: %w", err)
		}
	}
	mask := a.mask(r, r.PathValue("queue"))
	if !mask.Filter(&f) {
		return nil, errSearch
	}
	page, err := a.List(r.Context(), r.PathValue("queue"), f, limit)
	shown := JobPage{[]ShownJob{}, page.Next}
	for _, j := range page.Jobs {
		shown.Jobs = append(shown.Jobs, show(j, mask))
	}
	return shown, err
}

func (a queueAPI) get(r *request) (any, error) {
	mask := a.mask(r, r.PathValue("queue"))
	f := machine.Filter{ID: r.PathValue("id"), Key: r.query.Get("key")}
	if !mask.Filter(&f) {
		return nil, errSearch
	}
	j, err := a.Find(r.Context(), r.PathValue("queue"), f)
	return show(j, mask), err
}

func (a queueAPI) next(r *request) (any, error) {
	j, err := a.Next(r.Context(), r.PathValue("queue"))
	return show(j, a.mask(r, r.PathValue("queue"))), err
}

// Change is where to move jobs, or what to edit in one.
type Change struct {
	To       string          `json:"to,omitempty"`
	Args     json.RawMessage `json:"args,omitempty"`
	Label    *string         `json:"label,omitempty"`
	Priority *int            `json:"priority,omitempty"`
	When
}

func (a queueAPI) act(verb machine.Verb) func(*request) (any, error) {
	return func(r *request) (any, error) {
		var c Change
		f, err := r.filter()
		err = cmp.Or(err, r.decode(&c))
		at, timeErr := c.time(a.Options().Now())
		if err := cmp.Or(err, timeErr); err != nil {
			return nil, err
		}
		if f.ID+f.Key+f.Label+f.Handler+f.Text+f.Reason == "" && f.States == nil && r.URL.Query().Get("all") != "true" {
			return nil, invalid("pick jobs by state, key, label, handler, text or reason, or ask for all with all=true")
		}
		action := machine.Action{Verb: verb, Args: c.Args, Label: c.Label, Priority: c.Priority}
		if !at.IsZero() {
			action.RunAt = &at
		}
		edits := c.Args != nil || c.Label != nil || c.Priority != nil || action.RunAt != nil
		if edits != (verb == machine.Edit) {
			return nil, invalid(
				"an edit, and nothing else, takes one or more of args, label, priority, run_at and delay")
		}
		if err := r.needInQueue(auth.Admin, c.To); c.To != "" && err != nil {
			return nil, err
		}
		if c.Args != nil {
			if err := a.checkLoaderEdit(r, f); err != nil {
				return nil, err
			}
		}
		return a.Act(r.Context(), r.PathValue("queue"), f, action, c.To)
	}
}
