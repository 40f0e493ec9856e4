package plan

import (
	"slices"
	"testing"
)

func TestOnlyARouteWithNoConditionIsSaidToTakeEveryRow(t *testing.T) {
	p := mustLoad(t, `
name: w
collect: {from: in}
steps: [{route: [{when: true_count == "1", to: some}, {to: all, copy: true}]}]
forward: {to: out}`)
	want := []string{`route rows where true_count == "1" to some, as csv`, "route a copy of every row to all, as csv"}
	if got := p.Diagram(TopicsOf("weir", "w"))[0].Steps; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
