package cli

import (
	_ "embed"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

//go:embed examples.txt
var examples string

// addExamples puts the first few examples of each command in its help.
func addExamples(k *kong.Kong) error {
	lines := strings.Split(strings.TrimSpace(examples), "\n")
	return kong.Visit(k.Model.Node, func(v kong.Visitable, next kong.Next) error {
		if n, isNode := v.(*kong.Node); isNode {
			name := n.FullPath() + " "
			own := slices.DeleteFunc(slices.Clone(lines), func(line string) bool {
				return !strings.HasPrefix(line+" ", name) && !strings.HasPrefix("weir "+line, name)
			})
			n.Detail = "Examples:\n\n\t" + strings.Join(own[:min(len(own), 4)], "\n\t")
		}
		return next(nil)
	})
}
