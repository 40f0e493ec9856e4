// Package suggest finds what a mistyped name was meant to be.
package suggest

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the first of the names that differ least from the typed one.
// There must be at least one.
func Nearest(typed string, names []string) string {
	const most = 100 // the distance takes quadratic time
	typed = strings.ToLower(typed[:min(len(typed), most)])
	distance := func(name string) int {
		name = strings.ToLower(name[:min(len(name), most)])
		const edit = 2
		edits := edit * levenshtein.ComputeDistance(typed, name)
		switch {
		case slices.Equal(letters(typed), letters(name)): // form for from
			return min(edits, edit)
		case len(typed) > 2 && len(name) > 2 && (strings.Contains(name, typed) || strings.Contains(typed, name)):
			return min(edits, edit+1)
		}
		return edits
	}
	return slices.MinFunc(names, func(a, b string) int { return cmp.Compare(distance(a), distance(b)) })
}

func letters(name string) []byte { return slices.Sorted(slices.Values([]byte(name))) }
