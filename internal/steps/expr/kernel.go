package expr

import (
	"slices"

	"example.com/weir/internal/record"
)

// Kernel computes an expression for some rows of a chunk. Each of those gets what an Evaluator would
// give, or else record.TagFailed: always where that has an error, and now and then where it has none.
// The result is valid until the next call, and must not be changed.
//
// What makes a kernel with a loop is go:noinline, or the compiler would inline nothing in that loop.
type Kernel func(c *record.Chunk, rows record.Rows) *record.Vector

func kernels(terms []*term) []Kernel {
	all := make([]Kernel, len(terms))
	for i, t := range terms {
		all[i] = t.kernel()
	}
	return all
}

func constantKernel(v record.Value) func() Kernel {
	return func() Kernel {
		var result record.Vector
		return func(c *record.Chunk, _ record.Rows) *record.Vector {
			if len(result.Tags) < c.Cap() {
				result.Fit(c.Cap())
				result.Fill(c.Cap(), &v)
			}
			return &result
		}
	}
}

func fieldKernel(slot int) func() Kernel {
	return func() Kernel {
		return func(c *record.Chunk, _ record.Rows) *record.Vector { return &c.Vectors[slot] }
	}
}

// byRow makes a kernel of an evaluator.
func byRow(evaluator func() Evaluator) func() Kernel {
	return func() Kernel {
		evaluate := evaluator()
		var result record.Vector
		var row []record.Value
		return func(c *record.Chunk, rows record.Rows) *record.Vector {
			result.Fit(c.Cap())
			row = slices.Grow(row[:0], len(c.Vectors))[:len(c.Vectors)]
			for _, i := range rows {
				c.Load(int(i), row)
				if v, err := evaluate(row); err != nil {
					result.Tags[i] = record.TagFailed
				} else {
					c.StoreIn(&result, int(i), &v)
				}
			}
			return &result
		}
	}
}

// applyKernel is the kernel of apply. The shortcut, which may be nil, takes the usual rows.
func applyKernel(quick shortcut, args []*term, few int, op operation) func() Kernel {
	return func() Kernel {
		compute := kernels(args)
		given := make([]*record.Vector, len(args))
		one := rowOperation{op: op, few: few, values: make([]record.Value, len(args))}
		var result record.Vector
		var rest record.Rows
		return func(c *record.Chunk, rows record.Rows) *record.Vector {
			result.Fit(c.Cap())
			for n, kernel := range compute {
				given[n] = kernel(c, rows)
			}
			if quick != nil {
				rest = quick(&result, given, rows, rest[:0])
				rows = rest
			}
			for _, i := range rows {
				one.apply(c, given, int(i), &result)
			}
			return &result
		}
	}
}

// rowOperation applies an operation to one row of some vectors.
type rowOperation struct {
	op     operation
	few    int
	values []record.Value
	buf    []byte
}

func (r *rowOperation) apply(c *record.Chunk, args []*record.Vector, i int, result *record.Vector) {
	for n, arg := range args {
		tag := arg.Tags[i]
		if tag == record.TagFailed {
			result.Tags[i] = tag
			return
		}
		arg.Load(i, &r.values[n])
		if tag.IsNull() && n < r.few {
			result.Store(i, &r.values[n])
			return
		}
	}
	v, err := r.op(r.values, &r.buf)
	switch {
	case err != nil:
		result.Tags[i] = record.TagFailed
	case len(v.Text) == 0 || record.SharesMemory(v.Text, r.values[0].Text):
		result.Store(i, &v)
	default:
		c.StoreIn(result, i, &v)
	}
}

// connectiveKernel computes its right side only for the rows that its left does not decide.
//
//go:noinline
func connectiveKernel(decides int64, operands []*term) func() Kernel {
	return func() Kernel {
		left, right := operands[0].kernel(), operands[1].kernel()
		var result record.Vector
		var open record.Rows
		return func(c *record.Chunk, rows record.Rows) *record.Vector {
			result.Fit(c.Cap())
			tags, numbers := result.Tags, result.Numbers()
			a := left(c, rows)
			aTags, aNumbers := a.Tags, a.Numbers()
			open = open[:0]
			for _, i := range rows {
				tags[i], numbers[i] = aTags[i], aNumbers[i]
				if tags[i] != record.TagFailed && (tags[i] != record.TagBool || numbers[i] != decides) {
					open = append(open, i)
				}
			}
			b := right(c, open)
			bTags, bNumbers := b.Tags, b.Numbers()
			for _, i := range open {
				rightDecides := bTags[i] == record.TagFailed || (bTags[i] == record.TagBool && bNumbers[i] == decides)
				// Of two nulls, the first that is an unknown gives the cause.
				if tags[i] == record.TagBool || rightDecides || (tags[i] == record.TagNull && bTags[i].IsNull()) {
					tags[i], numbers[i] = bTags[i], bNumbers[i]
				}
			}
			return &result
		}
	}
}

//go:noinline
func conditionalKernel(parts []*term) func() Kernel {
	return func() Kernel {
		compute := kernels(parts)
		var result record.Vector
		var then, otherwise record.Rows
		return func(c *record.Chunk, rows record.Rows) *record.Vector {
			result.Fit(c.Cap())
			condition := compute[0](c, rows)
			numbers := condition.Numbers()
			then, otherwise = then[:0], otherwise[:0]
			for _, i := range rows {
				switch tag := condition.Tags[i]; {
				case tag == record.TagBool && numbers[i] != 0:
					then = append(then, i)
				case tag == record.TagBool || tag == record.TagNull:
					otherwise = append(otherwise, i)
				default:
					result.Tags[i] = record.TagFailed
				}
			}
			result.Copy(compute[1](c, then), then)
			result.Copy(compute[2](c, otherwise), otherwise)
			return &result
		}
	}
}

//go:noinline
func firstValueKernel(choices []*term) func() Kernel {
	return func() Kernel {
		compute := kernels(choices)
		var result record.Vector
		var open, taken record.Rows
		return func(c *record.Chunk, rows record.Rows) *record.Vector {
			result.Fit(c.Cap())
			result.Copy(compute[0](c, rows), rows)
			open = append(open[:0], rows...)
			for _, kernel := range compute[1:] {
				open = slices.DeleteFunc(open, func(i uint16) bool { return result.Tags[i] > record.TagUnknown })
				choice := kernel(c, open)
				taken = taken[:0]
				for _, i := range open {
					if choice.Tags[i] != record.TagUnknown {
						taken = append(taken, i)
					}
				}
				result.Copy(choice, taken)
			}
			return &result
		}
	}
}
