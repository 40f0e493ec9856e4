package profiles

import (
	"maps"

	"example.com/weir/internal/record/registry"
)

func (n node) readCollect(c *Collect) {
	n.readFormatProfile(&c.Format, registry.Formats.Names()...)
	known := formatKeys(&c.Format)
	maps.Copy(known, keys{
		"format":         func(n node) { n.shape.noteFormats(append(FormatNames(), registry.Formats.Names()...)) },
		"inter_workflow": func(n node) { c.Topic = n.interWorkflow() },
		"max_bad_rows":   func(n node) { c.MaxBadRows = n.threshold() },
		"sequence":       func(n node) { c.Sequence = n.sequence() },
	})
	named := c.Kind
	n.readSource(c, known)
	n.readRegistry(c, named, known)
	n.readPlace(known, "from",
		"s3", "sftp", "kafka", "format", "after", "changed", "remember", "settle", "marker", "poll",
		"sequence", "delimiter", "encoding", "columns", "replaces", "schema_registry")
	n.finishFormat(&c.Format)
}
