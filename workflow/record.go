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
type Type = record.Type

// The types, and the Go types that stand for them. A null is nil.
const (
	String    = record.String    // string
	Int       = record.Int       // int64; an int will do as a result
	Decimal   = record.Decimal   // udecimal.Decimal; an int64 or an int will do as a result
	Float     = record.Float     // float64
	Bool      = record.Bool      // bool
	Timestamp = record.Timestamp // time.Time
)

// Record is some fields of a record, by name.
type Record map[string]any

// engineValue goes by way of text, so that a value has the same limits as one in a file.
func engineValue(value any, t Type) (v record.Value, err error) {
	text := fmt.Sprint(value)
	fits := false
	switch value := value.(type) {
	case nil:
		return v, nil
	case string:
		fits = t == String
		if !utf8.ValidString(value) {
			return v, errors.New("the text is not UTF-8")
		}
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
		return v, fmt.Errorf("a Go %T does not stand for the type %s", value, t)
	}
	if (&record.Parser{Type: t}).Parse([]byte(text), &v) != nil { // whose advice is for files
		return v, fmt.Errorf("%s is out of range for %s", text, t.A())
	}
	return v, nil
}
