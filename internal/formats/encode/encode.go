// Package encode turns rows into the bytes of an output format.
//
// A header and rows make a draft, which can be cut after any row and added to
// later. Finish turns a whole draft into a file.
//
// To add an output format, accept its name in profiles/forward.go, and give it a case
// in AppendHeader and AppendRow, and in Finish if a draft is not already the file.
package encode

import (
	"bytes"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/weir/internal/formats/parquet"
	"example.com/weir/internal/record"
	"example.com/weir/profiles"
)

// A spreadsheet takes text that starts with one of these for a formula.
const formulaStarts = "=+-@\t\r"

// Column is a column of the output, and its place in a row.
type Column struct {
	Name string
	Slot int
	Type record.Type
}

// Encoder writes rows. Text is kept byte for byte, unless it is for a spreadsheet.
type Encoder struct {
	json        bool
	parquet     *parquet.Writer // nil for a text format
	spreadsheet bool
	chained     bool // the rows go to another workflow, which must see that a record lacked a key
	compression string
	delimiter   byte
	columns     []Column
	slots       []int    // of each column
	keys        [][]byte // what goes before each column's value in JSON
	embedded    []int    // see EmbedJSON
	special     [256]bool
	plainTypes  bool // no number or timestamp can hold the delimiter
}

// New returns an encoder for a destination's format.
func New(to profiles.Forward, columns []Column) *Encoder {
	e := &Encoder{
		json:        to.Kind == "jsonl",
		spreadsheet: to.Spreadsheet,
		chained:     to.Topic != nil,
		compression: to.Compression,
		delimiter:   to.Delimiter,
		columns:     columns,
	}
	if to.Kind == "parquet" {
		e.parquet = &parquet.Writer{Precision: to.Precision, Compression: to.Compression}
		for _, c := range columns {
			e.parquet.Columns = append(e.parquet.Columns, parquet.Column(c))
		}
	}
	e.plainTypes = strings.IndexByte(",;\t|", e.delimiter) >= 0
	for _, c := range []byte{e.delimiter, '"', '\r', '\n'} {
		e.special[c] = true
	}
	if e.spreadsheet { // which may take any of these for the delimiter
		e.special[','], e.special[';'], e.special['\t'] = true, true, true
	}
	for _, c := range columns {
		e.slots = append(e.slots, c.Slot)
		e.keys = append(e.keys, append(appendJSONString(nil, []byte(c.Name)), ':'))
	}
	return e
}

// Columns returns what the encoder writes.
func (e *Encoder) Columns() []Column { return e.columns }

// AppendHeader appends what a draft starts with.
func (e *Encoder) AppendHeader(dst []byte) []byte {
	if e.json || e.parquet != nil {
		return dst
	}
	for i, c := range e.columns {
		if i > 0 {
			dst = append(dst, e.delimiter)
		}
		dst = e.appendCell(dst, e.asText([]byte(c.Name)))
	}
	return append(dst, '\n')
}

// AppendRow appends one row, with its newline in a text format.
func (e *Encoder) AppendRow(dst []byte, row []record.Value) []byte {
	if e.json {
		return e.appendObject(dst, row)
	}
	if e.parquet != nil {
		return e.parquet.AppendRow(dst, row)
	}
	start := len(dst)
	for i, slot := range e.slots {
		if i > 0 {
			dst = append(dst, e.delimiter)
		}
		switch v := &row[slot]; {
		case v.Type == record.String:
			dst = e.appendCell(dst, e.asText(v.Text))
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

// asText marks text that a spreadsheet would take for a formula, if the output is for one.
func (e *Encoder) asText(text []byte) []byte {
	if e.spreadsheet && len(text) > 0 && strings.IndexByte(formulaStarts, text[0]) >= 0 {
		return append([]byte{'\''}, text...)
	}
	return text
}

// appendCell appends a CSV cell, in quotes if it needs them.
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
	start := len(dst)
	for i, slot := range e.slots {
		if e.chained && row[slot].Cause() != 0 {
			continue
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		dst = append(dst, e.keys[i]...)
		switch v := &row[slot]; v.Type {
		case record.Null:
			dst = append(dst, "null"...)
		case record.String:
			dst = e.appendJSONText(dst, slot, v.Text)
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
