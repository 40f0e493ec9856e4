package machine

import (
	"slices"

	"example.com/weir/internal/record"
)

// Sensitive is what observers must not see of a job. With any of it, they see none of its errors.
type Sensitive struct {
	Arguments []string `json:"arguments,omitempty"` // by name, at any depth
	All       bool     `json:"all,omitempty"`       // of the arguments
	Key       bool     `json:"key,omitempty"`
}

// Any reports whether anything is hidden.
func (s Sensitive) Any() bool { return s.All || s.Key || len(s.Arguments) > 0 }

// Has reports whether an argument is hidden.
func (s Sensitive) Has(argument string) bool {
	folded := record.Fold(argument)
	return s.All || slices.ContainsFunc(s.Arguments, func(name string) bool { return record.Fold(name) == folded })
}

// With returns what either of two hides.
func (s Sensitive) With(other Sensitive) Sensitive {
	arguments := slices.Concat(s.Arguments, other.Arguments)
	slices.Sort(arguments)
	return Sensitive{slices.Compact(arguments), s.All || other.All, s.Key || other.Key}
}

func (s *Sensitive) code(c *coder) {
	list(c, &s.Arguments, func(name *string, c *coder) { text(c, name) })
	c.flag(&s.All)
	c.flag(&s.Key)
}
