package parse

import (
	"slices"

	"example.com/weir/profiles"
)

// berInspector reads the columns from outside the records, and finds those that no record has.
type berInspector struct {
	layout            *Layout
	settings          Settings
	inside, outside   *berSplitter
	values            fileValues
	absent            []int
	records, segments int
}

func newBERInspector(l *Layout, s Settings) inspector {
	b := &berInspector{
		layout: l, settings: s, values: newFileValues(l), inside: newBERSplitter(l), outside: newBERSplitter(l),
	}
	b.outside.ofFile = true
	for i := range l.Tags {
		if !slices.ContainsFunc(s.Optional, func(name string) bool { return Find(l.Columns, name) == i }) {
			b.absent = append(b.absent, i)
		}
	}
	return b
}

// found strikes the columns that have a cell off the list of absent ones.
func (b *berInspector) found(cells [][]byte) {
	b.absent = slices.DeleteFunc(b.absent, func(i int) bool { return cells[i] != nil })
}

func (b *berInspector) visit(value []byte, _ int64) error {
	b.records++
	if slices.ContainsFunc(b.absent, func(i int) bool { return !b.layout.Tags[i].OfFile }) {
		cells, _ := b.inside.split(value) // a broken record is rejected by itself
		b.found(cells)
	}
	return nil
}

func (b *berInspector) visitOutside(value []byte, before *cursor) error {
	if b.layout.CDRHeaders {
		return b.visitCDRHeader(value, before)
	}
	h, content, size, err := readBER(value)
	b.segments++
	if len(b.layout.OfFile) == 0 || err != nil || size != len(value) {
		return nil //nolint:nilerr // it is filler, or only the start or the end of a value
	}
	b.outside.reset()
	depth := len(before.open) / 2
	for i := range depth {
		b.outside.descend(i, profiles.Tag(before.open[2*i]))
	}
	b.outside.descend(depth, h.tag)
	if err := b.outside.walk(depth+1, h, content, nil); err != nil {
		return errorf(0, "in the value at byte %d: %v", before.offset, err)
	}
	for i, cell := range b.outside.cells {
		if cell != nil && err == nil && !isTable(&b.layout.Tags[i]) {
			err = b.values.set(b.layout.Columns[i], cell, 0)
		}
	}
	b.found(b.outside.cells)
	if err != nil {
		return err
	}
	return b.keepEntries()
}

func (b *berInspector) finish() error {
	if b.records == 0 && b.segments > 0 && !b.settings.AcceptNoRecords {
		return noRecords(showTags(b.layout.RecordTags))
	}
	for i := 0; b.records > 0 && i < len(b.absent); i++ {
		b.layout.Absent = append(b.layout.Absent, b.layout.Columns[b.absent[i]])
	}
	return nil
}
