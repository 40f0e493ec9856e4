package inspect

import (
	"encoding/base64"
	"encoding/binary"
	"math"

	"example.com/weir/internal/base/errs"
)

// Whole is the limit of a page that has all of an audit or a trace.
const Whole = math.MaxInt

// ErrCursor is the error for a From that no page gave.
var ErrCursor = errs.Newf(errs.ErrInvalid, "from: that is not the next of a page of this listing")

// encodeCursor takes a struct of a fixed size.
func encodeCursor(cursor any) string {
	data, _ := binary.Append(nil, binary.BigEndian, cursor) // fails only for another type
	return base64.RawURLEncoding.EncodeToString(data)
}

// decodeCursor leaves the cursor alone if there is no text.
func decodeCursor(text string, cursor any) error {
	if text == "" {
		return nil
	}
	data, err := base64.RawURLEncoding.DecodeString(text)
	if used, _ := binary.Decode(data, binary.BigEndian, cursor); err != nil || used == 0 || used != len(data) {
		return ErrCursor
	}
	return nil
}
