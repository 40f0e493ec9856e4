package machine

import (
	"slices"

	"example.com/weir/internal/storage/table"
)

// EachLarge visits those of a partition's jobs whose arguments are in the repository.
func EachLarge(store table.Reader, visit func(*Job) error) error {
	return store.Scan([]byte{jobPrefix}, func(_, value []byte) error {
		var j Job
		if err := j.unmarshal(value); err != nil || j.Large.Name == "" {
			return err
		}
		return visit(&j)
	})
}

// dropLarge gives up a job's arguments in the repository. They are removed once the round is committed.
func (t *Table) dropLarge(j *Job) {
	if j.Large.Name != "" {
		t.willChange(j)
		t.effects.Unneeded = append(t.effects.Unneeded, j.Large.Name)
		j.Large = Large{}
	}
}

// needed returns those of some names in the repository that a committed job refers to.
func (t *Table) needed(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		value, err := t.store.Get(nil, prefixed(largePrefix, name))
		t.fail(err)
		return len(value) == 0
	})
}
