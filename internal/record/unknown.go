package record

// An unknown is a null that the input never stated, as when a JSON object lacks
// a key. Skipping it, as a sum skips a null, could give a wrong figure. So it
// carries its Cause through formulas, and rejects the record if a figure needs it.
// In every other way it is a null.

// Cause numbers the reason for an unknown. Zero means that a value is no unknown.
type Cause int32

// The causes that every workflow has. A plan numbers its own from FirstPlanned.
const (
	// Unexplained is of an unknown that is only passed on, so nothing will ask why.
	Unexplained Cause = iota + 1
	// HalfSum is of an amount with a null added to it, which would lose the amount.
	HalfSum
	FirstPlanned
)

// Unknown returns a null with a cause. With zero, that is a plain null.
func Unknown(c Cause) Value { return Value{Nanos: int32(c)} }

// Cause returns why the value is unknown, or zero.
func (v *Value) Cause() Cause {
	if v.Type != Null {
		return 0
	}
	return Cause(v.Nanos)
}
