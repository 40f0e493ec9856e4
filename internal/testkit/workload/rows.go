package workload

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// Rows is output in any order, with no headers. Each row is its cells with commas between, and no quotes.
type Rows []string

// ReadRows reads the CSV files in dir. Given branches, it reads the folder of each instead,
// and starts a row with its branch.
func ReadRows(dir string, branches ...string) (rows Rows, err error) {
	read := func(folder, start string) error {
		return eachRow(folder, "[^.]*", func(row []string) error {
			rows = append(rows, start+strings.Join(row, ","))
			return nil
		})
	}
	if len(branches) == 0 {
		err = read(dir, "")
	}
	for i := 0; err == nil && i < len(branches); i++ {
		err = read(filepath.Join(dir, branches[i]), branches[i]+",")
	}
	return rows, err
}

// Check returns an error unless ReadRows gives exactly these rows.
func (r Rows) Check(dir string, branches ...string) error {
	got, err := ReadRows(dir, branches...)
	if err != nil {
		return err
	}
	slices.Sort(got)
	want := slices.Sorted(slices.Values(r))
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			return fmt.Errorf("got %s, want %s; in all, got %d rows, want %d", got[i], want[i], len(got), len(want))
		}
	}
	if len(got) != len(want) {
		return fmt.Errorf("got %d rows, want %d", len(got), len(want))
	}
	return nil
}
