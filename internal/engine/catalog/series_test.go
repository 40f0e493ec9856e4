package catalog

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"example.com/weir/internal/testkit/tabletest"
	"example.com/weir/profiles"
)

func TestGapsAreTheNumbersThatHaveNotCome(t *testing.T) {
	for _, c := range []struct {
		numbers []int
		max     int64 // after which numbers start again at 1
		want    string
	}{
		{[]int{1, 2, 3}, 0, ""},
		{[]int{1, 5}, 0, "2 to 4"},
		{[]int{1, 5, 3}, 0, "2, 4"},
		{[]int{5, 2, 5}, 0, "3 to 4"},
		{[]int{1, 3, 2}, 0, ""},
		{[]int{98, 99, 1}, 99, ""},
		{[]int{98, 2}, 99, "99 to 1"},
		{[]int{98, 2, 99}, 99, "1"},
	} {
		sequence := &profiles.Sequence{Pattern: regexp.MustCompile(`(\d+)\.csv`), Min: min(c.max, 1), Max: c.max}
		l := &Catalog{table: tabletest.Map{}, Series: map[string]*Series{}}
		for _, n := range c.numbers {
			l.NoteName(tabletest.Map{}, fmt.Sprint(n, ".csv"), sequence)
		}
		var gaps []string
		for _, g := range l.Series[""].Gaps {
			gaps = append(gaps, l.Series[""].Describe(g))
		}
		if got := strings.Join(gaps, ", "); got != c.want {
			t.Errorf("%v: got %q, want %q", c.numbers, got, c.want)
		}
	}
}
