package service

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/profiles"
)

// Limits on a job, and on the jobs of one commit.
const (
	maxNameBytes   = 200
	MaxJobsAtOnce  = 100_000
	MaxBytesAtOnce = 64_000_000
)

// MaxArgsBytes is the size of the largest arguments.
func (s *Service) MaxArgsBytes() int64 {
	if s.config.Large.Off {
		return s.config.Large.Threshold
	}
	return max(s.config.Large.Threshold, s.config.Large.Limit)
}

func (s *Service) checkArgs(args []byte) error {
	if most := s.MaxArgsBytes(); int64(len(args)) > most {
		return errs.Newf(errs.ErrTooLarge, "the arguments are over the limit of %s; see large_messages",
			humanize.Bytes(uint64(most)))
	}
	if len(args) > 0 && !json.Valid(args) {
		return errs.Newf(errs.ErrInvalid, "the arguments are not JSON: %w", json.Unmarshal(args, &struct{}{}))
	}
	if !utf8.Valid(args) {
		return errs.Newf(errs.ErrInvalid, "the arguments are not UTF-8")
	}
	return nil
}

func checkText(what, text string, mostBytes int) error {
	if len(text) > mostBytes || !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
		return errs.Newf(errs.ErrInvalid, "the %s must be UTF-8 text of up to %d bytes, with no control characters",
			what, mostBytes)
	}
	return nil
}

// checkOrder refuses a priority or a time to run at that is out of range.
func checkOrder(priority int, runAt, now time.Time) error {
	if priority < -profiles.MaxPriority || priority > profiles.MaxPriority {
		return errs.Newf(errs.ErrInvalid, "the priority must be from -%d to %[1]d", profiles.MaxPriority)
	}
	if runAt.Sub(now) > forever {
		return errs.Newf(errs.ErrInvalid, "the time to run at is more than 100 years ahead")
	}
	return nil
}

// admit checks a new job, and fills in what its queue decides.
func (s *Service) admit(q *profiles.Queue, j *machine.Job) error {
	if err := cmp.Or(s.checkArgs(j.Args), checkOrder(j.Priority, j.RunAt, s.now())); err != nil {
		return err
	}
	switch {
	case q.Name == profiles.StandardQueue && j.Handler == "":
		return errs.Newf(errs.ErrInvalid, "a job in the standard queue must name its handler")
	case q.Handler != "" && cmp.Or(j.Handler, q.Handler) != q.Handler:
		return errs.Newf(errs.ErrInvalid, "queue %s has its own handler, so its jobs name none", q.Name)
	case j.As != "" && !slices.Contains(q.Identities, j.As):
		return errs.Newf(errs.ErrInvalid, "%q is not among the identities of queue %s", j.As, q.Name)
	case j.ID == "." || j.ID == "..":
		return errs.Newf(errs.ErrInvalid, "the id cannot be . or .., which no URL can name")
	}
	if err := machine.Lock(q.Lock).Apply(j); err != nil {
		return errs.Mark(err, errs.ErrInvalid)
	}
	if j.ID == "" {
		j.ID = machine.NewID()
	}
	j.Handler = cmp.Or(q.Handler, j.Handler)
	j.EnqueuedAt = s.now()
	return cmp.Or(
		checkText("id", j.ID, maxNameBytes),
		checkText("key", j.Key, profiles.MaxKeyBytes),
		checkText("label", j.Label, maxNameBytes),
		checkText("handler", j.Handler, maxNameBytes),
		checkText("loader", j.Loader, maxNameBytes),
		checkText("name of who enqueues", j.By, maxNameBytes))
}
