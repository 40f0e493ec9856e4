package aggregate

import "example.com/weir/internal/record"

// A field with no declared type is text, and last works on text. So a workflow can
// bill a counter from such a field, and a session that is cut would bill it twice.

// isTextCounter reports a last whose amounts are taken for a counter's readings.
// An aggregate that has a typed counter is trusted to have declared them all.
func (s Spec) isTextCounter(c Call) bool {
	return s.isLastText(c) && c.Untyped && !c.Gauge && !s.hasTypedCounter()
}

func (s Spec) isLastText(c Call) bool {
	return s.Rules != nil && s.Rules.Ends >= 0 && c.Function == "last" && c.Type == record.String
}

// addTextCounters gives every last of text an impliedCounter, so that
// declaring its field a string changes nothing that is stored.
func (w *workspace) addTextCounters() {
	for i := range w.spec.Values {
		call := &w.spec.Values[i]
		if !w.spec.isLastText(*call) {
			continue
		}
		first := &firstOrLast{sign: -1}
		w.columns = append(w.columns, first)
		w.implied = append(w.implied, impliedCounter{
			Call: call, field: fieldID(call), value: i, first: first, ignored: !w.spec.isTextCounter(*call),
		})
	}
}

// number returns a value as a reading. That is null for text that is no amount.
func (r *impliedCounter) number(v *record.Value) (n record.Value) {
	if v.Type != record.String {
		return *v
	}
	parser := record.Parser{Type: record.Decimal}
	if r.ignored || !record.IsAmount(v.Text) || parser.Parse(v.Text, &n) != nil {
		return record.Value{}
	}
	return n
}

// typedFields maps the id that each exact counter had under another type to its id now.
func typedFields(s Spec) map[uint32]uint32 {
	ids := map[uint32]uint32{}
	for _, c := range s.Values {
		if !s.isCounter(c) || c.Type == record.Float {
			continue
		}
		for _, earlier := range []record.Type{record.String, record.Int, record.Decimal} {
			ids[fieldID(&Call{Type: earlier, Argument: c.Argument})] = fieldID(&c)
		}
	}
	return ids
}

// retype lets a counter go on from what it had shown before its type was changed.
func (b *billing) retype(ids map[uint32]uint32) {
	for i := range b.shown {
		if id, found := ids[b.shown[i].field]; found {
			b.shown[i].field = id
		}
	}
}
