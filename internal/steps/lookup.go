package steps

import (
	"fmt"
	"strings"

	"example.com/weir/internal/record"
	"example.com/weir/internal/steps/lookup"
)

// Lookup is a lookup step, over slots.
type Lookup struct {
	*lookup.Reference
	Index       int   // in Env.References
	Match       []int // for Reference.Keys
	Text        int   // to find a prefix of, or -1
	At          int   // the value that a range must hold, or -1
	First       int   // of the slots that it fills
	KeepMissing bool
	Causes      *Causes
}

// AsStep returns the step.
func (l Lookup) AsStep() Step {
	return Step{Start: l.start, StartKernel: l.startKernel, Writes: slotsFrom(l.First, len(l.Format.Fields))}
}

// needed returns the fields that a row must not leave empty.
func (l *Lookup) needed() (fields []int) {
	for i, f := range l.Format.Fields {
		if f.Type != record.String && !f.MayBeEmpty && !f.Optional {
			fields = append(fields, i)
		}
	}
	return fields
}

func (l Lookup) startKernel(env *Env) Kernel {
	table, needed := env.References[l.Index], l.needed()
	finder := table.NewFinder(l.Match, l.Text, l.At)
	return func(c *record.Chunk, rows record.Rows, to *Sorted) {
		values := c.Vectors[l.First:][:len(l.Format.Fields)]
		found := finder.Find(c, rows, values)
		for _, i := range rows {
			usual := found[i]
			for _, field := range needed {
				usual = usual && values[field].Tags[i] != record.TagNull
			}
			if usual {
				to.Passed = append(to.Passed, i)
			} else {
				to.Unusual = append(to.Unusual, i)
			}
		}
	}
}

func (l Lookup) start(env *Env) Func {
	table, needed := env.References[l.Index], l.needed()
	var key []byte
	return func(row []record.Value, o *Outcome) {
		values := row[l.First:][:len(l.Format.Fields)]
		if cause := l.unknownKey(row); cause != 0 { // or the default row would match
			l.withoutKey(cause, values, o)
			return
		}
		text := l.text(row)
		key = append(record.AppendKey(key[:0], row, l.Match), text...)
		var found bool
		if l.At < 0 {
			found = table.Find(key, len(text), values)
		} else if rows := table.FindRows(key, len(text), &row[l.At]); rows.Len() > 0 {
			rows.Read(0, values)
			found = true
		}
		if !found {
			l.withoutRow(table, row, o)
			return
		}
		l.noteUsed(env, row)
		for _, i := range needed {
			if values[i].Type == record.Null {
				o.reject(fmt.Errorf("lookup: %s has no %s in the row with %s; "+
					"fill it in and replay, or if it may be empty give the field required: false",
					l.Name, l.Format.Fields[i].From, l.wanted(row)))
				return
			}
		}
	}
}

// noteUsed tells whoever asks which rows of the file a row has found.
func (l *Lookup) noteUsed(env *Env, row []record.Value) {
	if env.Used == nil {
		return
	}
	var at *record.Value
	if l.At >= 0 {
		at = &row[l.At]
	}
	text := l.text(row)
	key := append(record.AppendKey(nil, row, l.Match), text...)
	for _, used := range l.Describe(env.References[l.Index], key, len(text), at) {
		env.Used(used)
	}
}

// text returns the row's text to find a prefix of, if the lookup has one.
func (l *Lookup) text(row []record.Value) []byte {
	if l.Text < 0 {
		return nil
	}
	return row[l.Text].Text
}

// unknownKey returns why one of the row's keys is unknown, or zero.
func (l *Lookup) unknownKey(row []record.Value) record.Cause {
	for _, slot := range l.Match {
		if cause := row[slot].Cause(); cause != 0 {
			return cause
		}
	}
	if l.At >= 0 && row[l.At].Cause() != 0 {
		return row[l.At].Cause()
	}
	if l.Text < 0 {
		return 0
	}
	return row[l.Text].Cause()
}

// withoutKey settles a row whose key is unknown: it is rejected, or with missing: keep its new fields are
// unknown too.
func (l *Lookup) withoutKey(cause record.Cause, values []record.Value, o *Outcome) {
	if !l.KeepMissing {
		o.reject(l.Causes.reason(l.Step(), cause))
		return
	}
	for i := range values {
		values[i] = record.Unknown(cause)
	}
}

// withoutRow settles a row that has no match. It is rejected unless it may be kept, and even then if a
// spreadsheet seems to have altered the key.
func (l *Lookup) withoutRow(table *lookup.Table, row []record.Value, o *Outcome) {
	if l.KeepMissing && !table.HasPointZero() {
		return
	}
	var keys []record.Value
	for _, slot := range l.Match {
		keys = append(keys, row[slot])
	}
	switch nearly := table.NearMiss(keys, l.text(row)); {
	case nearly != "":
		o.reject(fmt.Errorf("%s: %s has no row with %s; %s", l.Step(), l.Name, l.wanted(row), nearly))
	case !l.KeepMissing:
		o.reject(fmt.Errorf("%s: %s has no row with %s", l.Step(), l.Name, l.wanted(row)+l.rangeHint(table, row)))
	}
}

// rangeHint is for a row whose key has other ranges. Their last day may stand where their end belongs.
func (l *Lookup) rangeHint(table *lookup.Table, row []record.Value) string {
	text := l.text(row)
	key := append(record.AppendKey(nil, row, l.Match), text...)
	if len(l.Bounds) < 2 || table.FindRows(key, len(text), nil).Len() == 0 {
		return ""
	}
	return "; a range stops short of its " + l.Bounds[1].From
}

// wanted words the row's keys for a message.
func (l *Lookup) wanted(row []record.Value) string {
	var wanted []string
	for i, slot := range l.Match {
		wanted = append(wanted, l.Keys[i].Name+" "+record.Quote(row[slot].AppendText(nil)))
	}
	if l.Text >= 0 {
		wanted = append(wanted, "a prefix of "+record.Quote(l.text(row)))
	}
	if l.At >= 0 {
		wanted = append(wanted, "a range that holds "+record.Quote(row[l.At].AppendText(nil)))
	}
	return strings.Join(wanted, " and ")
}
