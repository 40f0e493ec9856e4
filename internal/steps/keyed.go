package steps

import (
	"bytes"
	"fmt"

	"example.com/weir/internal/record"
)

// Keyed rejects a row that has nothing but spaces in all the slots of a dedup key, whose fields have some names.
func Keyed(names string, slots []int) Step {
	reason := fmt.Errorf("%s: empty, so the record cannot be told from a duplicate", names)
	start := func(*Env) Func {
		return func(row []record.Value, o *Outcome) {
			for _, slot := range slots {
				if row[slot].Type > record.String || len(bytes.TrimSpace(row[slot].Text)) > 0 {
					return
				}
			}
			o.reject(reason)
		}
	}
	return Step{Start: start, Reads: slots}
}
