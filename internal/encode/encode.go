// Package encode turns rows into the bytes of an output format.
package encode

import (
	"bytes"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/weir/internal/record"
)

// Encoder writes rows. Text is kept byte for byte.
type Encoder struct {
	json       bool
	delimiter  byte
	columns    []string
	slots      []int    // of each column in a row
	keys       [][]byte // what goes before each column's value in JSON
	special    [256]bool
	plainTypes bool // no number or timestamp can hold the delimiter
}

// New returns an encoder for rows that hold the columns at the given slots.
func New(kind string, delimiter byte, columns []string, slots []int) *Encoder {
	e := &Encoder{json: kind == "jsonl", delimiter: delimiter, columns: columns, slots: slots}
	e.plainTypes = strings.IndexByte(",;\t|", delimiter) >= 0
	for _, c := range []byte{delimiter, '"', '\r', '\n'} {
		e.special[c] = true
	}
	for i, name := range columns {
		e.keys = append(e.keys, append(appendJSONString([]byte(","[:min(i, 1)]), []byte(name)), ':'))
	}
	return e
}

// AppendHeader appends what a file starts with.
func (e *Encoder) AppendHeader(dst []byte) []byte {
	if e.json {
		return dst
	}
	for i, name := range e.columns {
		if i > 0 {
			dst = append(dst, e.delimiter)
		}
		dst = e.appendCell(dst, []byte(name))
	}
	return append(dst, '\n')
}

// AppendRow appends one row and its newline.
func (e *Encoder) AppendRow(dst []byte, row []record.Value) []byte {
	if e.json {
		return e.appendObject(dst, row)
	}
	start := len(dst)
	for i, slot := range e.slots {
		if i > 0 {
			dst = append(dst, e.delimiter)
		}
		switch v := &row[slot]; {
		case v.Type == record.String:
			dst = e.appendCell(dst, v.Text)
		case e.plainTypes:
			dst = v.AppendText(dst)
		default:
			dst = e.appendCell(dst, v.AppendText(nil))
		}
	}
	if len(dst) == start {
		dst = append(dst, `""`...) // readers pass over an empty line
	}
	return append(dst, '\n')
}

func (e *Encoder) appendCell(dst, text []byte) []byte {
	for _, c := range text {
		if e.special[c] {
			return append(append(append(dst, '"'), bytes.ReplaceAll(text, []byte{'"'}, []byte(`""`))...), '"')
		}
	}
	return append(dst, text...)
}

func (e *Encoder) appendObject(dst []byte, row []record.Value) []byte {
	dst = append(dst, '{')
	for i, slot := range e.slots {
		dst = append(dst, e.keys[i]...)
		switch v := &row[slot]; v.Type {
		case record.Null:
			dst = append(dst, "null"...)
		case record.String:
			dst = appendJSONString(dst, v.Text)
		case record.Timestamp:
			dst = append(v.AppendText(append(dst, '"')), '"')
		default:
			dst = v.AppendText(dst)
		}
	}
	return append(dst, "}\n"...)
}

func appendJSONString(dst, text []byte) []byte {
	dst, _ = jsontext.AppendQuote(dst, text) // fails only on text that is not UTF-8, which is rejected as input
	return dst
}
