package collector

import (
	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/engine/backlog"
	"example.com/weir/internal/formats/decompress"
	"example.com/weir/internal/formats/parse"
)

// Usage data packs to about a fifth of its text.
const packingRatio = 5

// announceListed adds the units that are about to be checked to the backlog, until done is called.
func (c *Collector) announceListed(units []source.Unit) (done func()) {
	if c.Checking == nil || len(units) == 0 {
		return func() {}
	}
	records := c.estimateRecords(units)
	if records == 0 {
		return func() {}
	}
	return c.Checking(backlog.Listed{Records: records, Batch: c.catalog.Head.Batch + 1})
}

// estimateRecords guesses from a listing how many new records some units have.
func (c *Collector) estimateRecords(units []source.Unit) (records int64) {
	var textBytes int64
	for _, unit := range units {
		size := unit.Stat.Size
		switch known := c.catalog.Known.Named(unit.Name); {
		case unit.Fault != nil:
		case c.catalog.Rejected[unit.Name] != nil: // most likely it will be again
		case unit.Span != nil:
			records += unit.Span.To - unit.Span.From
		case known != nil:
			textBytes += max(0, size-known.Size)
		case decompress.IsPacked(unit.Name) || parse.KindOf(unit.Name) == "parquet":
			textBytes += packingRatio * size
		default:
			textBytes += size
		}
	}
	return records + textBytes/c.catalog.RecordBytes()
}
