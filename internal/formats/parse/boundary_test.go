package parse

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestLastBoundaryIsWhereTheSplitterEndsARow(t *testing.T) {
	cells := []string{`a`, `"b"`, `""`, `"c,d"`, `"e""f"`, `""""`, ``, `"` + strings.Repeat("g", 70) + `"`}
	layout := &Layout{Kind: "csv", Delimiter: ',', Newline: '\n'}
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 0))
		line := func() string { return cells[r.IntN(len(cells))] + "," + cells[r.IntN(len(cells))] }
		text := []byte(messy(r, line, `"`, `""`, " ", "\n", "\r", ",", `x"y,"`, ""))
		for range 20 {
			data, want := text[:r.IntN(len(text)+1)], 0
			for split, size := newCSVSplitter(layout), 1; size > 0; want += size {
				size, _ = split.quoted(data[want:], false)
			}
			if got := lastBoundary(layout, data); got != want {
				t.Fatalf("seed %d: the last row of %d bytes ends at %d, not %d", seed, len(data), want, got)
			}
		}
	}
}
