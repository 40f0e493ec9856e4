package workflow_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"example.com/weir/internal/formats/decompress"
	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/workload"
	"example.com/weir/profiles"
	"example.com/weir/workflow"
)

// Parquet is read by columns, and gzip through the spool. Both must give the rows and the rejects that their text does.
func TestPackedFilesGiveWhatTheirTextDoes(t *testing.T) {
	for seed := range uint64(12) {
		var file, zipped bytes.Buffer
		testkit.Must(t, workload.MessyParquet(&file, seed, 3000))
		unpacked, err := decompress.Open("a.parquet", bytes.NewReader(file.Bytes()), int64(file.Len()),
			&profiles.Format{MaxRecordBytes: 1 << 20})
		testkit.Must(t, err)
		text, err := io.ReadAll(unpacked)
		testkit.Must(t, err)
		unpacked.Close()
		zipper := gzip.NewWriter(&zipped)
		_, err = zipper.Write(text)
		testkit.Must(t, errors.Join(err, zipper.Close()))

		flow := messyWorkflow(rand.New(rand.NewPCG(seed, 1)))
		want := outcomeOf(t, flow, "a.jsonl", text)
		for name, data := range map[string][]byte{"a.parquet": file.Bytes(), "a.jsonl.gz": zipped.Bytes()} {
			if err := testkit.SameLines(name, outcomeOf(t, flow, name, data), want); err != nil {
				t.Fatalf("seed %d, with\n%s%v", seed, flow, err)
			}
		}
	}
}

func messyWorkflow(random *rand.Rand) string {
	types := map[string][]string{
		"id": {"string", "{required: true}"}, "word": {"string"}, "number": {"string", "int", "decimal", "float"},
		"count": {"string", "int", "decimal", "float", "{type: int, required: true}"}, "small": {"string", "int", "decimal"},
		"huge": {"string", "int", "decimal"}, "cents": {"string", "decimal", "float"}, "wide": {"string", "decimal"},
		"at": {"string", "timestamp"}, "local": {"string", "timestamp"}, "ratio": {"string", "float", "decimal"},
		"flag": {"string", "bool"},
	}
	flow := "name: messy\npartition: {max_scale_factor: 2}\nforward: {to: out}\ncollect:\n  from: in\n  fields:\n"
	for name := range strings.FieldsSeq("id word number count small huge cents wide at local ratio flag") {
		flow += fmt.Sprintf("    %s: %s\n", name, types[name][random.IntN(len(types[name]))])
	}
	return flow
}

// outcomeOf returns a line for each row and each reject of one file.
func outcomeOf(t *testing.T, flow, name string, data []byte) []string {
	h := newHarness(t, flow)
	h.Write("in/"+name, string(data))
	h.run()
	lines := h.Rows("out")
	h.Assert(len(lines) > 0, "%s gives no row with\n%s", name, flow)
	h.Must(h.Rejects(h.Context(), h.options(), workflow.Filter{}, func(r workflow.Reject) error {
		lines = append(lines, strings.ReplaceAll(r.String(), name, "a")+" "+string(r.Raw))
		return nil
	}))
	return lines
}
