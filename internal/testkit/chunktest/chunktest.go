// Package chunktest makes chunks of rows for tests.
package chunktest

import (
	"fmt"

	"example.com/weir/internal/record"
)

// Of returns a chunk of some rows, and keeps their text. The origins may be nil.
func Of(rows [][]record.Value, origins []record.Origin) *record.Chunk {
	c := record.NewChunk(len(rows[0]))
	c.Reset(len(rows))
	c.Len = len(rows)
	for i, row := range rows {
		if origins != nil {
			c.SetOrigin(i, origins[i])
		}
		for slot := range row {
			c.Vectors[slot].Store(i, &row[slot])
		}
	}
	return c
}

// Show spells all that there is to a value, so that two can be compared.
func Show(v record.Value) string {
	return fmt.Sprintf("%s %q, %d places, cause %d", v.Type, v.String(), v.Scale, v.Cause())
}
