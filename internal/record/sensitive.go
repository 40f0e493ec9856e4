package record

import (
	"slices"
)

// Sensitive is what observers must not see of a row, or of the job that is made of it.
// With any of it, they see none of the job's errors.
type Sensitive struct {
	Arguments []string `json:"arguments,omitempty"` // by name, at any depth
	All       bool     `json:"all,omitempty"`       // of the arguments
	Key       bool     `json:"key,omitempty"`
}

// Any reports whether anything is hidden.
func (s Sensitive) Any() bool { return s.All || s.Key || len(s.Arguments) > 0 }

// Has reports whether an argument is hidden.
func (s Sensitive) Has(argument string) bool {
	folded := Fold(argument)
	return s.All || slices.ContainsFunc(s.Arguments, func(name string) bool { return Fold(name) == folded })
}

// With returns what either of two hides.
func (s Sensitive) With(other Sensitive) Sensitive {
	arguments := slices.Concat(s.Arguments, other.Arguments)
	slices.Sort(arguments)
	return Sensitive{slices.Compact(arguments), s.All || other.All, s.Key || other.Key}
}
