package database

import (
	"slices"
	"strconv"
	"strings"
)

// sql is a statement, or a part of one. It keeps text and values apart, so that no value can become text.
type sql struct {
	texts  []string // around the values, of which there is one less
	values []any
}

// sqlf fills each ? of a format in. A part that is sql is put in as it is, and any other is a parameter.
func sqlf(format string, parts ...any) sql {
	var s sql
	for i, text := range strings.Split(format, "?") {
		s.add(verbatim(text))
		if i == len(parts) {
			break
		}
		part, isSQL := parts[i].(sql)
		if !isSQL {
			part = sql{texts: []string{"", ""}, values: parts[i : i+1]}
		}
		s.add(part)
	}
	return s
}

// verbatim takes text for SQL. That is right only for this package's own, a quoted name, or the user's whole query.
func verbatim(text string) sql { return sql{texts: []string{text}} }

func number(n int) sql { return verbatim(strconv.Itoa(n)) }

func (s *sql) add(more sql) {
	switch last := len(s.texts) - 1; {
	case last < 0:
		s.texts = slices.Clone(more.texts)
	case len(more.texts) > 0:
		s.texts[last] += more.texts[0]
		s.texts = append(s.texts, more.texts[1:]...)
	}
	s.values = append(s.values, more.values...)
}

// list joins what part makes of each of some items.
func list[T any](items []T, separator string, part func(T) sql) (s sql) {
	for i, item := range items {
		if i > 0 {
			s.add(verbatim(separator))
		}
		s.add(part(item))
	}
	return s
}

// text returns the statement, with what a driver has for each parameter. Those count from 1.
func (s sql) text(placeholder func(n int) string) string {
	var b strings.Builder
	for i, text := range s.texts {
		if i > 0 {
			b.WriteString(placeholder(i))
		}
		b.WriteString(text)
	}
	return b.String()
}

// String is for messages.
func (s sql) String() string { return s.text(func(int) string { return "?" }) }

// quoted puts a name between two marks. Within them, only that mark has a meaning.
func quoted(mark, name string) sql {
	return verbatim(mark + strings.ReplaceAll(name, mark, mark+mark) + mark)
}
