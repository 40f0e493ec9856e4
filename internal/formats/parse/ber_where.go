package parse

import (
	"fmt"

	"example.com/weir/internal/record"
	"example.com/weir/profiles"
)

// A column's where picks among the values at its path by the value beside each. It
// compares that with a text, or with a column of the record. In the second case the
// values are a table outside the records, whose entries the prescan keeps in OfFile.

const maxTableEntries = 1024

func isTable(c *profiles.Tagged) bool { return c.Where != nil && c.Where.Column != "" }

// tableEntry is a value of a table, under its name in OfFile.
type tableEntry struct {
	name  string
	value []byte
}

func entryName(column string, key []byte) string { return column + "[" + string(key) + "]" }

// beside reads the value that a where looks at, among the content of the value that holds both.
func (b *berSplitter) beside(where *profiles.Where, siblings []byte) ([]byte, error) {
	for len(siblings) > 0 {
		h, content, size, err := readBER(siblings)
		if err != nil {
			return nil, fmt.Errorf("not valid BER: %w", err)
		}
		if h.tag == where.Tag {
			b.key, err = appendBER(b.key[:0], where.As, h, content)
			return b.key, err
		}
		siblings = siblings[size:]
	}
	return nil, fmt.Errorf("a value has no %s beside it to tell whether it counts; check the column's where", where.Tag)
}

// lookUp fills a record's columns that come from tables.
func (b *berSplitter) lookUp() error {
	for i := range b.columns {
		c := &b.columns[i]
		if !isTable(c) {
			continue
		}
		key := b.cells[Find(b.layout.Columns, c.Where.Column)]
		if key == nil {
			continue
		}
		value, listed := b.layout.OfFile[entryName(c.Name, key)]
		if !listed {
			return fmt.Errorf("%s: %s is %s, which the file does not list at /%s",
				c.Name, c.Where.Column, record.Quote(key), showTags(c.Path))
		}
		b.cells[i] = []byte(value)
	}
	return nil
}

// keepEntries adds those of the value that was last walked to the layout.
func (b *berInspector) keepEntries() error {
	for _, e := range b.outside.entries {
		if err := b.values.set(e.name, e.value, 0); err != nil {
			return err
		}
	}
	if len(b.layout.OfFile) > len(b.layout.Tags)+maxTableEntries {
		return errorf(0, "the file's tables have more than %d entries", maxTableEntries)
	}
	return nil
}
