package database

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"example.com/weir/internal/record"
)

// A database rounds a number or a time that is too fine for its column, and says nothing.
// So each value is checked here, and one that would not stay as it is has its row refused.

// kind is what Weir knows of a column's type.
type kind int

const (
	otherKind kind = iota // the server reads it from text
	textKind
	uuidKind
	binaryKind
	exactKind
	doubleKind
	lossyKind // it changes values in ways that are not checked
	boolKind
	timeKind
	dateKind
)

// Column is a column of a table, or of a query's result.
type Column struct {
	Name string

	declared string // its type
	kind     kind
	places   int // of a number or of seconds
	length   int // in characters, or 0 for any

	notNull, hasDefault, generated bool
	isBit                          bool // a bool that is sent as a byte
	// isAsMade is true of a row t that has the column's default. It is empty if that differs from row to row.
	isAsMade sql
}

var declaredType = regexp.MustCompile(`^([a-z ]*[a-z])(?:\((\d+)(?:,(-?\d+))?\))?`)

// newColumn reads a type as either server spells it. A time has some places unless it says otherwise.
func newColumn(name, declared string, timePlaces int) Column {
	c := Column{Name: name, declared: declared, places: math.MaxInt}
	parts := declaredType.FindStringSubmatch(strings.ToLower(declared))
	if parts == nil {
		return c
	}
	if element, isArray := strings.CutSuffix(declared, "[]"); isArray { // whose values are not checked
		if e := newColumn(name, element, timePlaces); parts[2] != "" || e.kind >= lossyKind {
			c.kind = lossyKind
		}
		return c
	}
	base, _, _ := strings.Cut(strings.TrimPrefix(parts[1], "unsigned "), " ")
	size, scale := int(integer(parts[2])), int(integer(parts[3]))
	switch base {
	case "text", "tinytext", "mediumtext", "longtext", "citext", "character", "char", "varchar":
		c.kind, c.length = textKind, size
	case "uuid":
		c.kind = uuidKind
	case "binary", "varbinary", "blob", "tinyblob", "mediumblob", "longblob":
		c.kind = binaryKind
	case "tinyint", "smallint", "mediumint", "int", "integer", "bigint":
		c.kind, c.places = exactKind, 0
	case "numeric", "decimal":
		c.kind = exactKind
		if size > 0 {
			c.places = scale
		}
	case "double":
		c.kind = doubleKind
	case "real", "float", "money", "year", "name", "bit", "set":
		c.kind = lossyKind
	case "time", "interval":
		c.places = timePlaces
		if parts[2] != "" {
			c.places = size
		}
		if base == "interval" && parts[1] != base { // such as an interval of days
			c.kind = lossyKind
		}
	case "boolean":
		c.kind = boolKind
	case "timestamp", "datetime":
		c.kind, c.places = timeKind, timePlaces
		if parts[2] != "" {
			c.places = size
		}
	case "date":
		c.kind = dateKind
	}
	if scale < 0 || (c.kind == doubleKind && size > 0) {
		c.kind = lossyKind
	}
	return c
}

// takes reports whether the column can hold the usual values of a type as they are.
func (c *Column) takes(t record.Type) bool {
	switch {
	case c.kind == lossyKind || c.kind == binaryKind:
		return false
	case t == record.String || c.kind == textKind:
		return true
	case c.kind == exactKind:
		return t != record.Timestamp
	case c.kind == doubleKind:
		return t == record.Float || t == record.Int
	case c.kind == boolKind:
		return t == record.Bool
	}
	return t == record.Timestamp && (c.kind == timeKind || c.kind == dateKind)
}

// readAs is the type that text must have to go in a column of each kind.
var readAs = map[kind]record.Type{
	exactKind: record.Decimal, doubleKind: record.Float, boolKind: record.Bool,
	timeKind: record.Timestamp, dateKind: record.Timestamp,
}

var errNull = errors.New("the column takes no null")

// appendValue appends a value as the server reads it, or returns nil for a null.
func (c *Column) appendValue(dst []byte, v *record.Value) ([]byte, error) {
	if v.Type == record.String && c.kind >= exactKind {
		var err error
		if v, err = c.read(v.Text); err != nil {
			return nil, err
		}
	}
	switch {
	case v.Type == record.Null && c.notNull: // where MySQL might put a default of its own
		return nil, errNull
	case v.Type == record.Null:
		return nil, nil
	case c.kind < exactKind:
		return c.appendText(dst, v)
	case v.Type == record.Timestamp:
		return c.appendTime(dst, v)
	case c.isBit:
		return append(dst, byte(v.N)), nil
	case v.Type == record.Bool:
		return append(dst, '0'+byte(v.N)), nil
	case v.Type == record.Float && c.kind == exactKind:
		return c.appendValue(dst, &record.Value{Type: record.String, Text: v.AppendText(nil)})
	case v.Type == record.Int && c.kind == doubleKind && max(v.N, -(v.N+1)) >= 1<<53:
		return nil, c.cannotHold(v)
	case v.Type == record.Decimal && int(v.Scale) > c.places:
		trimmed := v.Trimmed()
		if int(trimmed.Scale) > c.places {
			return nil, fmt.Errorf("%w; round it, or give the column more places", c.cannotHold(v))
		}
		return trimmed.AppendText(dst), nil
	}
	return v.AppendText(dst), nil
}

// read gives text the column's type, as that of a column which has passed through.
func (c *Column) read(text []byte) (*record.Value, error) {
	var v record.Value
	parser := record.Parser{Type: readAs[c.kind], Sheet: true}
	err := parser.Parse(text, &v)
	if err != nil && c.kind == exactKind && c.declared == "tinyint(1)" { // which is MySQL's bool
		parser.Type = record.Bool
		err = parser.Parse(text, &v)
	}
	return &v, err
}

func (c *Column) appendText(dst []byte, v *record.Value) ([]byte, error) {
	start := len(dst)
	dst = v.AppendText(dst)
	switch text := dst[start:]; {
	case c.length > 0 && len(text) > c.length && utf8.RuneCount(text) > c.length: // spaces would be cut off
		return nil, fmt.Errorf("%s is too long for a %s", record.Quote(text), c.declared)
	case c.kind == otherKind && !c.keeps(string(text)):
		return nil, c.cannotHold(v)
	}
	return dst, nil
}

var fraction = regexp.MustCompile(`\.(\d*[1-9])`)

// keeps is false for a time or an interval that would be rounded, and for what MySQL would take for an enum's number.
func (c *Column) keeps(text string) bool {
	if members, isEnum := strings.CutPrefix(c.declared, "enum("); isEnum {
		return strings.Contains(members, "'"+strings.ReplaceAll(text, "'", "''")+"'")
	}
	if c.places == math.MaxInt {
		return true
	}
	digits := fraction.FindStringSubmatch(text)
	return digits == nil || len(digits[1]) <= c.places
}

// appendTime writes it in UTC, which is the zone of the session.
func (c *Column) appendTime(dst []byte, v *record.Value) ([]byte, error) {
	const daySeconds = 24 * 60 * 60
	switch {
	case c.kind == dateKind && (v.N%daySeconds != 0 || v.Nanos != 0):
		return nil, fmt.Errorf("%w, as it is not midnight in UTC; use a column for times, or format it as a date",
			c.cannotHold(v))
	case c.kind == dateKind:
		return v.Time().AppendFormat(dst, time.DateOnly), nil
	case v.Nanos != 0 && v.Nanos%int32(math.Pow10(9-c.places)) != 0:
		return nil, fmt.Errorf("%w; cut its seconds to %d places, or give the column more", c.cannotHold(v), c.places)
	}
	start := len(dst)
	dst = v.AppendText(dst)
	dst[start+len(time.DateOnly)] = ' '
	return dst[:len(dst)-len("Z")], nil
}

func (c *Column) cannotHold(v *record.Value) error {
	return fmt.Errorf("a %s cannot hold %s exactly", c.declared, v)
}

// CanOrder reports whether the server sorts the column's values as it compares them, and spells them exactly.
func (c *Column) CanOrder() bool {
	return c.kind != otherKind && c.kind != doubleKind && c.kind != lossyKind && c.kind != boolKind
}

// MayRise is false for a column whose values seldom come in order, such as random ids.
func (c *Column) MayRise() bool { return c.kind == exactKind || c.IsTime() }

// IsTime reports whether it has dates or timestamps.
func (c *Column) IsTime() bool { return c.kind == timeKind || c.kind == dateKind }

// Spelling is the same for two types only if they give a value the same Essence.
func (c *Column) Spelling() string {
	switch c.kind {
	case exactKind:
		return "number"
	case textKind, uuidKind:
		return "text"
	default:
		return strings.ToLower(c.declared)
	}
}

// Essence returns a cell without the zeros at its end, which only tell how many places the column now has.
func (c *Column) Essence(cell []byte) []byte {
	if c.kind != exactKind && c.kind != timeKind {
		return cell
	}
	if c.kind == timeKind {
		cell = bytes.TrimSuffix(bytes.TrimSuffix(cell, []byte("Z")), []byte("+00"))
	}
	if n := len(cell); n == 0 || cell[n-1] != '0' || bytes.IndexByte(cell, '.') < 0 {
		return cell
	}
	return bytes.TrimSuffix(bytes.TrimRight(cell, "0"), []byte("."))
}

func appendInt(dst []byte, n int64) []byte { return strconv.AppendInt(dst, n, 10) }
