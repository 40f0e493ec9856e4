package profiles

import (
	"maps"

	"example.com/weir/internal/extension"
)

func (n node) readCollect(c *Collect) {
	n.readFormatProfile(&c.Format, extension.Formats.Names()...)
	known := formatKeys(&c.Format)
	maps.Copy(known, keys{
		"format":         func(node) {},
		"inter_workflow": func(n node) { c.Topic = n.interWorkflow() },
		"max_bad_rows":   func(n node) { c.MaxBadRows = n.threshold() },
		"sequence":       func(n node) { c.Sequence = n.sequence() },
		"after":          func(n node) { c.After = n.after() },
		"remember":       func(n node) { c.Remember = n.duration(0) },
		"settle":         func(n node) { c.Settle = n.duration(0) },
	})
	n.readSource(c, known)
	n.readPlace(known, "from", "s3", "sftp", "kafka", "format", "after", "remember", "settle", "sequence", "delimiter", "encoding", "columns")
	if mark := map[bool]string{false: ".", true: ","}[c.DecimalComma]; c.Thousands == mark {
		n.failf("thousands_separator and decimal_mark are both %q", mark)
	}
}

func (n node) after() (a After) {
	if !n.isText() {
		n.read(keys{"move": func(n node) { a.MoveTo = n.localPath() }}, "move")
		return a
	}
	return After{Delete: n.oneOf("keep", "delete", "{move: DIR}") == "delete"}
}
