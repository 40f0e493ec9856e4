package parquet

import (
	"bytes"
	"testing"

	"github.com/parquet-go/parquet-go"

	"example.com/weir/internal/formats/parse"
	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/workload"
)

// A file is known by its text, so that must not depend on how it is read.
func TestColumnsSpellTheSameTextAsRows(t *testing.T) {
	for seed := range uint64(24) {
		var file, byColumn, byRow bytes.Buffer
		testkit.Must(t, workload.MessyParquet(&file, seed, 1500))
		data, tabled := bytes.NewReader(file.Bytes()), 0
		testkit.Must(t, ToJSONLines(&byColumn, data, data.Size(), 1<<20, func(t *parse.Table) { tabled += t.Chunk.Len }))

		f, err := parquet.OpenFile(data, data.Size())
		testkit.Must(t, err)
		w := &rowWriter{maxBytes: 1 << 20}
		root, err := w.describe(f.Root())
		testkit.Must(t, err)
		for _, group := range f.RowGroups() {
			testkit.Must(t, eachRow(group, func(row parquet.Row) error {
				line, err := w.line(root, row)
				byRow.Write(line)
				return err
			}))
		}
		for want := range bytes.Lines(byRow.Bytes()) {
			if got, _ := byColumn.ReadBytes('\n'); !bytes.Equal(got, want) {
				t.Fatalf("seed %d: got\n%s want\n%s", seed, got, want)
			}
		}
		testkit.Equal(t, "further text", byColumn.String(), "")
		if seed == 2 && tabled == 0 {
			t.Error("no row of a file with few flaws was shown as a table")
		}
	}
}
