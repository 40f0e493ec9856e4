package profiles

import (
	"math"
	"regexp"
	"strconv"
	"strings"
)

func (n node) readAudit(a *Audit) {
	n.read(keys{
		"keep":      func(n node) { a.Keep = n.duration(0) },
		"totals":    func(n node) { a.Totals = n.refs() },
		"manifests": func(n node) { a.Manifests = n.localPath() },
	})
}

func (n node) readListing(l *Listing) {
	n.read(keys{
		"keep": func(n node) { l.Keep = n.duration(0) },
		"forward": func(n node) {
			l.Forward = new(n.forward(keys{}))
			if l.Forward.Topic != nil || l.Forward.Columns != nil {
				n.failf("has fixed columns, and cannot go to an inter-workflow topic")
			} else if l.Forward.Fields() != nil {
				n.failf("cannot use a field in a name or as a key")
			}
		},
	})
}

func (n node) threshold() *Threshold {
	text, percent := strings.CutSuffix(n.text(), "%")
	value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil || !(value >= 0) || (percent && value > 100) || (!percent && value != math.Trunc(value)) {
		n.failf("%q is not a number of rows, such as 100, or a share of them, such as 5%%", n.text())
	}
	return &Threshold{value, percent}
}

func (n node) sequence() *Sequence {
	s := &Sequence{Min: 1}
	readPattern := func(n node) {
		var err error
		if s.Pattern, err = regexp.Compile(n.text()); err != nil {
			n.failf("%v", err)
		} else if s.Pattern.NumSubexp() == 0 {
			n.failf(`needs brackets around the number, such as 'cdr-(\d+)'`)
		}
	}
	if n.isText() {
		readPattern(n)
		return s
	}
	n.read(keys{
		"pattern": readPattern,
		"min":     func(n node) { s.Min = int64(n.int(0, 1)) },
		"max":     func(n node) { s.Max = int64(n.int(2, math.MaxInt32)) },
	}, "pattern")
	return s
}
