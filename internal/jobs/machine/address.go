package machine

import (
	"cmp"
	"errors"

	"example.com/weir/partition"
	"example.com/weir/profiles"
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
		key, err := profiles.Lock(l).KeyIn(j.Args)
		if err != nil {
			return err
		}
		j.Key = key
		j.Sensitive.Key = j.Sensitive.Has(l.Argument)
	}
	if l.Required && j.Key == "" {
		return errors.New("the queue locks by key, and the job has none")
	}
	j.Locks = !l.None && j.Key != ""
	return nil
}
