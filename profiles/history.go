package profiles

import (
	"regexp"
)

// History says what is kept for corrections, besides what the log holds.
type History struct {
	Store string // a local folder for copies of input files, or empty
}

func (n node) readHistory(h *History) {
	n.read(keys{"store": func(n node) { h.Store = n.localPath() }})
}

func (n node) replaces() *regexp.Regexp {
	n.shape.describe("A regular expression. Files whose names match it with the same groups are one set.")
	pattern, err := regexp.Compile(n.text())
	if err != nil {
		n.failf("%v", err)
	}
	return pattern
}

// correctsItself returns the setting by which the workflow makes corrections with no operator, if it has one.
func (w *Workflow) correctsItself() (setting string) {
	eachStep(w.Steps, func(step Step) {
		if step.Dedup != nil && step.Dedup.LastWins {
			setting = "`conflicts: last`"
		}
		if step.Aggregate != nil && step.Aggregate.RestateLate {
			setting = "`late: restate`"
		}
	})
	if w.Collect.Changed == "replace" || w.Collect.Replaces != nil {
		setting = "replacing files"
	}
	return setting
}

// checkHistory refuses a workflow that asks for corrections, and keeps nothing to make them from.
func (n node) checkHistory(w *Workflow) {
	switch setting := w.correctsItself(); {
	case setting == "":
	case w.Audit.Keep == 0:
		n.failf("%s corrects earlier batches from their history, which lasts as long as audit.keep; raise that",
			setting)
	case w.Collect.After.Delete && w.History.Store == "":
		n.failf("%s reads earlier files again, and collect.after deletes them; "+
			"move them instead, or name a folder for copies as history.store", setting)
	}
}
