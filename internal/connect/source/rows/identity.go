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
	Epoch    int      `json:"epoch,omitempty"`
	Cursor   string   `json:"cursor"`
	Key      []string `json:"key"`
	// Ties means that there is no real key. Key is then the cursor, and rows that share one go by their values.
	Ties bool `json:"ties,omitempty"`
	// Spellings says how the values of the cursor and the key are spelt, by column.
	Spellings map[string]string `json:"spellings"`
}

// shownKey differs for two identities if they would give a row different keys.
func (id identity) shownKey() string {
	var columns []string
	for _, name := range id.Key {
		columns = append(columns, fmt.Sprintf("%s (%s)", name, id.Spellings[name]))
	}
	if id.Ties {
		columns = append(columns, "their values")
	}
	return strings.Join(columns, " and ")
}

// identify returns the identity that the settings give a relation. What they leave open stays as it was, as long
// as the relation does, or as the new one has no key of its own.
func identify(collect *profiles.Collect, r *database.Relation, was identity) (id identity, err error) {
	id = identity{
		Relation: collect.Remote.RowsName(), Epoch: collect.Epoch,
		Cursor: collect.Cursor, Key: collect.Key, Ties: collect.HasNoKey,
	}
	if was.Relation != id.Relation && r.Key != nil {
		was = identity{}
	}
	id.Cursor = cmp.Or(id.Cursor, was.Cursor)
	switch {
	case id.Key != nil || id.Ties:
	case was.Key != nil:
		id.Key, id.Ties = was.Key, was.Ties
	default:
		id.Key = r.Key
	}
	if id.Cursor == "" && id.Key != nil {
		id.Cursor = id.Key[0]
	}
	if id.Cursor == "" {
		return id, errors.New("it has no primary key, so name a column that rises with new rows as collect.cursor")
	}
	index, err := columnOf(r, "collect.cursor", id.Cursor)
	if err != nil {
		return id, err
	}
	cursor := &r.Columns[index]
	id.Cursor = cursor.Name
	if err := checkCursor(collect, cursor, id.Key != nil || id.Ties); err != nil {
		return id, err
	}
	if id.Key == nil || id.Ties {
		id.Key, id.Ties = []string{id.Cursor}, true
	}
	key, err := columnsOf(r, "collect.key", id.Key)
	id.Key, id.Spellings = slices.Sorted(slices.Values(namesOf(r, key))), map[string]string{}
	for _, i := range append(key, index) {
		id.Spellings[r.Columns[i].Name] = r.Columns[i].Spelling()
	}
	return id, err
}

// checkCursor is told whether it is settled how rows are told apart.
func checkCursor(collect *profiles.Collect, cursor *database.Column, isSettled bool) error {
	isID := strings.EqualFold(cursor.Name, "id")
	switch {
	case !cursor.CanOrder():
		return fmt.Errorf("%s cannot be collect.cursor, which takes an exact number, a time or text", cursor.Name)
	case !isSettled && !isID:
		return fmt.Errorf("it has no primary key, so a row whose %s changed would count again. Name the columns "+
			"that tell rows apart as collect.key, or if rows never change set `key: none`", cursor.Name)
	case !cursor.MayRise() && collect.Remember != profiles.Forever:
		return fmt.Errorf("collect.remember would lose new rows whose %s is low; remove it, or name a number or a "+
			"time that rises as collect.cursor", cursor.Name)
	}
	return nil
}

// keyColumns returns nil if there is no real key.
func (id identity) keyColumns(r *database.Relation) []int {
	if id.Ties {
		return nil
	}
	columns, _ := columnsOf(r, "", id.Key) // identify has found them
	return columns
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
