package step

import (
	"fmt"
	"strings"

	"example.com/weir/internal/lookup"
	"example.com/weir/internal/record"
)

// Lookup is a lookup step, over slots.
type Lookup struct {
	*lookup.Reference
	Index       int   // in Env.References
	Match       []int // for Reference.Keys
	Text        int   // to find a prefix of, or -1
	First       int   // of the slots that it fills
	KeepMissing bool
}

// Start is the Step.
func (l Lookup) Start(env *Env) Func {
	table := env.References[l.Index]
	var key []byte
	return func(row []record.Value, o *Outcome) {
		var text []byte
		if l.Text >= 0 {
			text = row[l.Text].Text
		}
		key = append(record.AppendKey(key[:0], row, l.Match), text...)
		if values, found := table.Find(key, len(text)); found || l.KeepMissing {
			copy(row[l.First:], values)
			return
		}
		var wanted []string
		for i, slot := range l.Match {
			wanted = append(wanted, l.Keys[i].Name+" "+record.Quote(row[slot].AppendText(nil)))
		}
		if l.Text >= 0 {
			wanted = append(wanted, "a prefix of "+record.Quote(text))
		}
		o.reject(fmt.Errorf("lookup: %s has no row with %s", l.Name, strings.Join(wanted, " and ")))
	}
}
