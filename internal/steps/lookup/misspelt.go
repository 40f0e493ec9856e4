package lookup

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/zeebo/xxh3"
	"golang.org/x/text/unicode/norm"

	"example.com/weir/internal/formats/parse"
	"example.com/weir/internal/record"
)

// A key that is misspelt in its only row leaves records with no row, which are rejected. But one
// that is misspelt in one of its tiers, or in a range that has no end, would just give another price.

// spellings finds the keys that differ only in letter case, in width or in the marks at their end.
type spellings struct {
	first map[uint64]rangeRow // of a key, by the hash of its plain spelling
	twins [][2]rangeRow
}

// see takes the first row of a key.
func (s *spellings) see(cells *row, first rangeRow) {
	isMark := func(r rune) bool { return unicode.IsPunct(r) || unicode.IsSpace(r) }
	plain := string(cells.prefix)
	for i := range cells.keys {
		text := cells.keys[i].String()
		if cells.keys[i].Type == record.String {
			text = strings.ToLower(strings.TrimRightFunc(norm.NFKC.String(text), isMark))
		}
		plain += "\x00" + text
	}
	hash := xxh3.HashString(plain)
	if twin, seen := s.first[hash]; seen {
		s.twins = append(s.twins, [2]rangeRow{twin, first})
	} else {
		s.first[hash] = first
	}
}

// check refuses two keys that seem to be one. Lists of tiers are taken for two if each has its last tier.
func (s *spellings) check(r *ranges, tiers bool) error {
	isWhole := func(first rangeRow) bool {
		values := make([]record.Value, len(r.columns))
		Rows{r, r.rows}.Read(int(r.starts[first.key+1])-1, values)
		return values[0].Type == record.Null
	}
	advice := "give the ranges a `to`"
	if tiers {
		advice = "end each in a tier with no up_to"
	}
	for _, pair := range s.twins {
		if !tiers || !isWhole(pair[0]) || !isWhole(pair[1]) {
			return &parse.Error{Line: int64(pair[1].line), Reason: fmt.Sprintf(
				"its key is spelt almost as that of line %d; spell them alike, or if they are two keys, %s",
				pair[0].line, advice)}
		}
	}
	return nil
}
