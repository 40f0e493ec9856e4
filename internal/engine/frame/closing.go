package frame

import (
	"strings"
	"time"
)

// Closing is what an operator has a batch close, besides what is due.
type Closing struct {
	// Flush closes all that is open, or with Keys, the groups whose keys start with the values of one of those.
	Flush bool       `json:"flush,omitempty"`
	Keys  [][]string `json:"keys,omitempty"`
	// OpenedBy, unless it is 0, keeps a flush to the keys that have had something open since that batch or before.
	OpenedBy uint64 `json:"opened_by,omitempty"`
	// Through closes the windows that end by then. Local means that it is
	// a time on the wall clock, written as UTC, which each window reads in its own zone.
	Through time.Time `json:"through,omitzero"`
	Local   bool      `json:"local,omitempty"`
	// Branch keeps all that to one branch, and those within it.
	Branch string `json:"branch,omitempty"`
}

// IsSet reports whether it closes anything.
func (c Closing) IsSet() bool { return c.Flush || !c.Through.IsZero() }

// ThroughIn returns Through for windows in a zone.
func (c Closing) ThroughIn(zone *time.Location) time.Time {
	t := c.Through
	if !c.Local {
		return t
	}
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), zone).UTC()
}

// DescribeThrough spells Through, or nothing if it is not set.
func (c Closing) DescribeThrough() string {
	if c.Through.IsZero() {
		return ""
	}
	text := c.Through.Format(time.RFC3339Nano)
	if c.Local {
		return strings.TrimSuffix(text, "Z")
	}
	return text
}
