package machine

import (
	"encoding/json"
	"fmt"
	"time"

	"example.com/weir/internal/record"
)

// DueIn returns the time in one of a job's arguments, which are JSON. For null that is zero, and so at once.
func DueIn(arguments []byte, name string) (time.Time, error) {
	var members map[string]json.RawMessage
	var text *string
	if json.Unmarshal(arguments, &members) == nil && json.Unmarshal(members[name], &text) == nil {
		if text == nil {
			return time.Time{}, nil
		}
		var v record.Value
		if (&record.Parser{Type: record.Timestamp}).Parse([]byte(*text), &v) == nil && v.Type != record.Null {
			return v.Time(), nil
		}
	}
	return time.Time{}, fmt.Errorf("the queue takes each job's time from the argument %q, "+
		"so that must be text such as 2026-03-01T09:30:00+01:00, or null for at once", name)
}
