package record

import (
	"bytes"
	"fmt"
	"strings"
	"time"
)

// Parser reads the cells of one field.
type Parser struct {
	Type         Type
	Rounds       bool // a decimal's places beyond the 19th, which are otherwise refused
	DecimalComma bool
	Thousands    string         // the separator between groups of digits, if any
	Layout       string         // "", a strftime layout, or "unix" and the like
	Zone         *time.Location // of timestamps that name none; nil is UTC
	RepeatedHour RepeatedHour
	// Literal means that cells are JSON numbers. No spreadsheet has shortened
	// them to 1.2E+11, and 12.000 is twelve.
	Literal bool
	// Sheet means that a spreadsheet may have saved the cells, so that 1.2E+11 is no exact figure.
	Sheet bool
}

// Parse reads a cell into v. An empty cell is null, and so is a blank one of any
// type but string. A string points into the cell.
func (p *Parser) Parse(cell []byte, v *Value) error {
	if len(cell) > 0 && p.Type <= String {
		v.SetText(cell)
		return nil
	}
	if len(cell) > 0 && (!isGraphicASCII(cell[0]) || !isGraphicASCII(cell[len(cell)-1])) {
		cell = bytes.TrimSpace(cell)
	}
	if len(cell) == 0 {
		*v = Value{}
		return nil
	}
	switch p.Type {
	case Int, Decimal:
		return p.parseExact(cell, v)
	case Float:
		return p.parseFloat(cell, v)
	case Bool:
		return parseBool(cell, v)
	default:
		if p.Layout == "" && ((len(cell) == 20 && cell[19] == 'Z') || (len(cell) == 19 && p.Zone == nil)) {
			if seconds, ok := plainTimestamp(cell); ok {
				v.set(Timestamp, seconds, 0)
				return nil
			}
		}
		return p.parseTimestamp(cell, v)
	}
}

func (p *Parser) decimalMark() byte {
	if p.DecimalComma {
		return ','
	}
	return '.'
}

func isGraphicASCII(c byte) bool { return c > ' ' && c < 0x7f }

func parseBool(cell []byte, v *Value) error {
	switch strings.ToLower(string(cell)) {
	case "true", "t", "yes", "y", "1":
		*v = Value{Type: Bool, N: 1}
	case "false", "f", "no", "n", "0":
		*v = Value{Type: Bool}
	default:
		return fmt.Errorf("%s is not a bool; write true or false", Quote(cell))
	}
	return nil
}

// Quote shows a user's text in a message: escaped, and cut if it is long.
func Quote(text []byte) string {
	const most = 60
	if len(text) > most {
		return fmt.Sprintf("%q...", bytes.ToValidUTF8(text[:most], nil))
	}
	return fmt.Sprintf("%q", text)
}
