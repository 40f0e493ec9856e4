package machine

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"example.com/weir/internal/base/secret"
	"example.com/weir/internal/record/reject"
)

// A person who is asked to confirm an act on many jobs is told how many there are. The act then has the
// filter's AsOf, and so leaves alone each job that has come, or come to match, since they were counted.

// mostReasons bounds an answer, as errors that never repeat would make a reason for each job.
const mostReasons = 200

// OtherReasons stands for those beyond the most that Reasons keeps apart.
const OtherReasons = "…"

// Reasons counts failed jobs by their last errors, without the values in those.
type Reasons map[string]int

// Add adds to a reason.
func (r Reasons) Add(reason string, jobs int) {
	if _, known := r[reason]; !known && len(r) >= mostReasons {
		reason = OtherReasons
	}
	r[reason] += jobs
}

// ChangedAt is when the job came, or last came into its state.
func (j *Job) ChangedAt() time.Time {
	times := []time.Time{time.UnixMicro(int64(j.at.serial >> partitionBits)), j.EnqueuedAt, j.StartedAt, j.FinishedAt}
	if len(j.Failures) > 0 {
		times = append(times, j.Failures[len(j.Failures)-1].At)
	}
	if j.State == Ready && !j.Blocked {
		times = append(times, j.RunAt)
	}
	return slices.MaxFunc(times, time.Time.Compare).UTC()
}

// The number of a status tells causes apart, where others tell only jobs apart.
var statusPrefix = regexp.MustCompile(`^(HTTP|exit status) \d+`)

// reason returns the first line of the job's last error, without its values.
func (j *Job) reason() string {
	const longest = 300
	line, _, _ := strings.Cut(strings.TrimSpace(j.Error), "\n")
	status := statusPrefix.FindString(line)
	return status + reject.Group(line[len(status):min(len(line), longest)], true)
}

// tally counts the jobs that match, as far as one request can. With a verb, it counts those that it applies to.
func (t *Table) tally(f Filter, verb Verb) (a Answer) {
	if verb != "" {
		f.States = slices.DeleteFunc(verb.AppliesTo(), func(s State) bool { return !f.wants(s) })
	}
	a.Reasons = Reasons{}
	a.Next = t.search(&f, entriesPerRequest, func(j *Job) bool {
		a.Changed++
		switch {
		case j.Error == "":
		case f.Masked && j.Sensitive.Any():
			a.Reasons.Add(secret.Hidden, 1)
		default:
			a.Reasons.Add(j.reason(), 1)
		}
		return true
	})
	return a
}
