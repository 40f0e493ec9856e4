package machine

import "example.com/weir/internal/storage/table"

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
