package rows

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"example.com/weir/internal/base/suggest"
	"example.com/weir/internal/connect/database"
	"example.com/weir/internal/formats/parse"
	"example.com/weir/profiles"
)

// identity says how rows are found, and told apart.
type identity struct {
	Relation string   `json:"relation"`
	Cursor   string   `json:"cursor"`
	Key      []string `json:"key"`
	// Ties means that there is no real key. Key is then the cursor, and rows that share one go by their values.
	Ties bool `json:"ties,omitempty"`
}

// identify returns the identity that the settings give a relation. What they leave open stays as it was, as long
// as the relation does, or as the new one has no key of its own.
func identify(collect *profiles.Collect, r *database.Relation, was identity) (id identity, err error) {
	id = identity{Relation: collect.Remote.Label(), Cursor: collect.Cursor, Key: collect.Key}
	if was.Relation == id.Relation || r.Key == nil {
		id.Cursor = cmp.Or(id.Cursor, was.Cursor)
		if id.Key == nil && !was.Ties {
			id.Key = was.Key
		}
	}
	if id.Key == nil && (was.Relation != id.Relation || !was.Ties) {
		id.Key = r.Key
	}
	if id.Cursor == "" && id.Key != nil {
		id.Cursor = id.Key[0]
	}
	if id.Cursor == "" {
		return id, errors.New("it has no primary key, so name a column that rises with new rows as collect.cursor")
	}
	if id.Key == nil {
		id.Key, id.Ties = []string{id.Cursor}, true
	}
	cursor, err := columnOf(r, "collect.cursor", id.Cursor)
	if err != nil {
		return id, err
	}
	if !r.Columns[cursor].CanOrder() {
		return id, fmt.Errorf("%s cannot be collect.cursor, which takes an exact number, a time or text", id.Cursor)
	}
	id.Cursor = r.Columns[cursor].Name
	key, err := columnsOf(r, "collect.key", id.Key)
	id.Key = namesOf(r, key)
	slices.Sort(id.Key)
	return id, err
}

func columnOf(r *database.Relation, setting, name string) (int, error) {
	names := database.Names(r.Columns)
	if i := parse.Find(names, name); i >= 0 {
		return i, nil
	}
	return 0, fmt.Errorf("it has no column %q, which %s needs, or has several; the nearest is %q",
		name, setting, suggest.Nearest(name, names))
}

func columnsOf(r *database.Relation, setting string, names []string) (indexes []int, _ error) {
	for _, name := range names {
		i, err := columnOf(r, setting, name)
		if err != nil {
			return nil, err
		}
		indexes = append(indexes, i)
	}
	return indexes, nil
}

func namesOf(r *database.Relation, indexes []int) (names []string) {
	for _, i := range indexes {
		names = append(names, r.Columns[i].Name)
	}
	return names
}

// basisOf returns the columns that the workflow reads. It fails if one is missing, as the rows would then be
// remembered without it.
func basisOf(own Config, r *database.Relation) ([]string, error) {
	names := database.Names(r.Columns)
	var read []string
	for _, f := range own.Fields {
		i := parse.Find(names, f.From)
		if holder, _, isPath := strings.Cut(f.From, "."); i < 0 && isPath {
			i = parse.Find(names, holder)
		}
		if i >= 0 {
			read = append(read, names[i])
		} else if _, err := columnOf(r, "the workflow", f.From); !f.Optional {
			return nil, err
		}
	}
	if own.ReadsAll {
		read = names
	}
	return slices.Compact(slices.Sorted(slices.Values(read))), nil
}

// withBasis returns the bases that still have their columns, with today's last.
func withBasis(bases [][]string, today []string, r *database.Relation) [][]string {
	const most = 4 // as each costs a hash for every row
	bases = slices.DeleteFunc(slices.Clone(bases), func(basis []string) bool {
		_, err := columnsOf(r, "", basis)
		return err != nil || slices.Equal(basis, today)
	})
	return append(bases[max(0, len(bases)-most+1):], today)
}
