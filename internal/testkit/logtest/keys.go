package logtest

import (
	"slices"
	"strings"

	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
)

// These keys are larger than a Kafka message, and differ only at their ends.
func longKeysKeepTheirOrder(f, other *Fixture) {
	long := "k" + strings.Repeat("x", 1_100_000)
	want := map[string]string{"a": "first", long[:1000]: "short", "z": "last"}
	for _, end := range []string{"1", "2", "3", "4", "5"} {
		want[long+end] = end
	}
	f.With(0, func(o txlog.Owner) {
		f.Must(f.Commit(o, want))
		f.Must(f.Commit(o, map[string]string{long + "3": "", long + "4": "four"}))
	})
	delete(want, long+"3")
	want[long+"4"] = "four"

	other.With(0, func(o txlog.Owner) {
		f.Holds(o, want)
		visits := func(most int, read func(visit func(_, value []byte) error) error, want ...string) {
			f.Helper()
			var got []string
			f.Must(read(func(_, value []byte) error {
				got = append(got, string(value))
				if len(got) == most {
					return table.ErrStop
				}
				return nil
			}))
			if !slices.Equal(got, want) {
				f.Errorf("visited %.20q, want %q", got, want)
			}
		}
		type visitor = func(key, value []byte) error
		visits(0, func(v visitor) error { return o.Scan(nil, v) }, "first", "short", "1", "2", "four", "5", "last")
		visits(3, func(v visitor) error { return o.Scan(nil, v) }, "first", "short", "1")
		visits(0, func(v visitor) error { return o.Scan([]byte(long+"2"), v) }, "2")
		visits(2, func(v visitor) error { return o.Scan([]byte(long), v) }, "1", "2")
		visits(0, func(v visitor) error { return o.Range([]byte(long+"2"), []byte(long+"5"), true, v) }, "four", "2")
		picked := [][]byte{[]byte("a"), []byte(long + "3"), []byte(long + "5")}
		visits(0, func(v visitor) error { return o.Pick(picked, v) }, "first", "5")
	})
}
