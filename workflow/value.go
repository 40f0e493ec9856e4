package workflow

import (
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/quagmt/udecimal"

	"example.com/weir/internal/record"
)

// Type is the type of a field.
type Type uint8

// The types, and the Go types that stand for them. A null is nil.
const (
	String    = Type(record.String)    // string
	Int       = Type(record.Int)       // int64; an int will do as a result
	Decimal   = Type(record.Decimal)   // udecimal.Decimal; an int64 or an int will do as a result
	Float     = Type(record.Float)     // float64
	Bool      = Type(record.Bool)      // bool
	Timestamp = Type(record.Timestamp) // time.Time
)

// String returns the type's name, as a workflow file spells it.
func (t Type) String() string { return record.Type(t).String() }

// Record is some fields of a record, by name.
type Record map[string]any

// engineValue converts a result of the user's code to a value of type t, or says why it is none.
// It goes by way of text, so that the value has the same limits as one in a file.
func engineValue(value any, t Type) (record.Value, error) {
	text := fmt.Sprint(value)
	var fits bool
	switch value := value.(type) {
	case nil:
		return record.Value{}, nil
	case string:
		if !utf8.ValidString(value) {
			return record.Value{}, errors.New("the text is not UTF-8")
		}
		fits = t == String
	case int, int64:
		fits = t == Int || t == Decimal
	case udecimal.Decimal:
		text = value.StringFixed(value.PrecUint())
		fits = t == Decimal
	case float64:
		fits = t == Float
	case bool:
		fits = t == Bool
	case time.Time:
		text = value.UTC().Format(time.RFC3339Nano)
		fits = t == Timestamp
	}
	if !fits {
		return record.Value{}, fmt.Errorf("a Go %T does not stand for the type %s", value, t)
	}
	var parsed record.Value
	parser := record.Parser{Type: record.Type(t)}
	if parser.Parse([]byte(text), &parsed) != nil { // its error has advice for files, which would mislead here
		return parsed, fmt.Errorf("%s is out of range for %s", text, parser.Type.A())
	}
	return parsed, nil
}
