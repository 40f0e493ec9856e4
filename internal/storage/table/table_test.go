package table_test

import (
	"errors"
	"fmt"
	"testing"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/tabletest"
)

func TestEnd(t *testing.T) {
	for prefix, want := range map[string]string{"a": "b", "ab": "ac", "a\xff\xff": "b", "\xff": "", "": ""} {
		given := []byte(prefix)
		testkit.Equal(t, fmt.Sprintf("the end of %q", prefix), string(table.End(given)), want)
		testkit.Equal(t, "the prefix afterwards", string(given), prefix)
	}
}

func TestLoading(t *testing.T) {
	format := codec.Format{Name: "a number", Version: 1}
	stored := tabletest.Map{"n/b": []byte("\x012"), "n/a": []byte("\x011"), "z": []byte("\x023")}
	load := func(key string) string {
		n := -1
		found, err := table.Load(stored, []byte(key), format, &n)
		return fmt.Sprint(n, found, errors.Is(err, codec.ErrNewer))
	}
	testkit.Equal(t, "a value", load("n/b"), "2 true false")
	testkit.Equal(t, "a missing value", load("n/c"), "-1 false false")
	testkit.Equal(t, "a later release's value", load("z"), "-1 true true")

	var all []int
	testkit.Must(t, table.LoadAll(stored, []byte("n/"), format, func(n *int) error {
		all = append(all, *n)
		return nil
	}))
	testkit.Equal(t, "the values under a prefix", fmt.Sprint(all), "[1 2]")
}
