package e2e

import (
	"bytes"
	"testing"

	"github.com/parquet-go/parquet-go"
)

func TestParquetInput(t *testing.T) {
	type usage struct {
		Tokens string `parquet:"tokens"`
	}
	type row struct {
		Charge int64  `parquet:"Charge,decimal(2:18)"`
		Usage  *usage `parquet:"usage,optional"`
	}
	var whole, lacking bytes.Buffer
	h := embedded(t)
	h.Must(parquet.Write(&whole, []row{{1050, &usage{"7"}}, {1, nil}, {200, &usage{"many"}}}))
	h.Must(parquet.Write(&lacking, []struct{ Charges, Usage int64 }{{1, 1}}))
	h.Write("in/a.parquet", whole.String())
	h.Write("in/b.parquet", lacking.String())
	h.Write(workflowFile, `name: parquet
partition: {max_scale_factor: 1}
collect: {from: in, fields: {charge: decimal, tokens: {type: int, from: usage.tokens}}}
forward: {to: out}
`)
	h.Ends(h.Start("weir", "run", workflowFile), 3, `in/a.parquet:3: tokens: "many"`,
		`in/b.parquet: the file has no column "charge"; the nearest is "Charges"`)
	h.checkSums(map[string]string{"charge": "10.51", "tokens": "7"})
	h.Weir("rejects", "correct", workflowFile, "b1f1-3", `{"Charge":2.00,"usage":{"tokens":"3"}}`)
	h.Weir("rejects", "replay", workflowFile, "b1f1-3")
	h.checkSums(map[string]string{"charge": "12.51", "tokens": "10"})
}
