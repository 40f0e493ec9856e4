package machine

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"example.com/weir/partition"
)

// Limits on a job.
const (
	MaxKeyBytes = 1000
	MaxPriority = 1_000_000
)

// Address is where a queue takes jobs.
type Address struct {
	Stream     string `json:"stream"`
	Partitions int    `json:"partitions"`
	Lock       Lock   `json:"lock"`
}

// Of returns a job's partition, which follows its key, or else its id.
func (a Address) Of(j *Job) int {
	return partition.BucketOf([]byte(cmp.Or(j.Key, j.ID))).Of(a.Partitions)
}

// Lock says which jobs take turns. With the zero Lock, those that share a key do.
type Lock struct {
	None     bool   `json:"none,omitempty"`
	Required bool   `json:"required,omitempty"` // a job must have a key
	Argument string `json:"argument,omitempty"` // whose value is the key
}

// Apply sets a job's Key and Locks. A key that comes from a hidden argument is hidden.
func (l Lock) Apply(j *Job) error {
	if l.Argument != "" {
		var args map[string]json.RawMessage
		var value any
		if json.Unmarshal(j.Args, &args) == nil {
			_ = json.Unmarshal(args[l.Argument], &value) // a missing one leaves nil
		}
		text, _ := value.(string)
		if _, isNumber := value.(float64); isNumber {
			text = string(args[l.Argument])
		}
		if text == "" || len(text) > MaxKeyBytes {
			return fmt.Errorf("the queue locks by the argument %q, so that must be a number, or text of 1 to %d bytes",
				l.Argument, MaxKeyBytes)
		}
		j.Key = text
		j.Sensitive.Key = j.Sensitive.Has(l.Argument)
	}
	if l.Required && j.Key == "" {
		return errors.New("the queue locks by key, and the job has none")
	}
	j.Locks = !l.None && j.Key != ""
	return nil
}
