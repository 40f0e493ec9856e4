package collector

import (
	"context"

	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/engine/catalog"
)

// decodeRejects has the source decode the rejects that it could not when they came, as it may have been given
// the means since. That counts as correcting them, so history keeps the result, and a rerun needs no source.
func (c *Collector) decodeRejects(ctx context.Context, rejects []*catalog.Listed) error {
	decoder, decodes := c.reader.sources.From.(source.Decoder)
	for i := 0; decodes && i < len(rejects); i++ {
		text, err := decoder.Decode(ctx, rejects[i].Text())
		if err != nil {
			return sourceError(err)
		}
		if text != nil {
			rejects[i].Resolution.Corrected = text
		}
	}
	return nil
}
