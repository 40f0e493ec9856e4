package steps

import (
	"fmt"

	"example.com/weir/internal/record"
	"example.com/weir/internal/record/registry"
	"example.com/weir/internal/record/tally"
)

// Registered runs a user's step, which reads some slots and writes those from first on.
func Registered(name string, s *registry.Step, reads []int, first int) Step {
	start := func(*Env) Func {
		in := make([]record.Value, len(reads))
		return func(row []record.Value, o *Outcome) {
			for i, slot := range reads {
				in[i] = row[slot]
			}
			var keep bool
			out := row[first : first+len(s.Writes)]
			err := registry.Guard(func() (err error) {
				keep, err = s.Run(in, out)
				return err
			})
			if err != nil {
				o.reject(fmt.Errorf("%s: %w", name, err))
			} else if !keep {
				o.Fate = tally.Filtered
			}
			passOnUnknown(in, out)
		}
	}
	return Step{Start: start, Reads: reads, Writes: slotsFrom(first, len(s.Writes))}
}

// Emitting runs a user's step that makes any number of records of one, and packs them in the slot parts.
func Emitting(name string, s *registry.Step, reads []int, parts int) Step {
	start := func(*Env) Func {
		in := make([]record.Value, len(reads))
		var packed []byte
		emit := func(out []record.Value) {
			passOnUnknown(in, out)
			packed = appendPart(packed, out)
		}
		return func(row []record.Value, o *Outcome) {
			for i, slot := range reads {
				in[i] = row[slot]
			}
			packed = packed[:0]
			if err := registry.Guard(func() error { return s.Emit(in, emit) }); err != nil {
				o.reject(fmt.Errorf("%s: %w", name, err))
				return
			}
			setParts(&row[parts], packed, o)
		}
	}
	return Step{Start: start, Reads: reads, Writes: []int{parts}}
}
