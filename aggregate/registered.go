package aggregate

import (
	"errors"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/record"
	"example.com/weir/internal/record/registry"
)

// registered is the column of a function that the user has registered.
// Its field holds each record's encoded state.
// A failure in the user's code spoils one group, whose row is then rejected.
type registered struct {
	*registry.Function
	states    []registeredState
	heldBytes int
}

type registeredState struct {
	value any
	set   bool
	err   error
}

func (c *registered) grow()          { c.states = append(c.states, registeredState{}) }
func (c *registered) empty()         { c.states, c.heldBytes = c.states[:0], 0 }
func (c *registered) sizeBytes() int { return 64*cap(c.states) + c.heldBytes }

func (c *registered) add(group int, v *record.Value, _ *stamp) {
	s := &c.states[group]
	if s.err != nil {
		return
	}
	c.heldBytes += len(v.Text) // a state may keep all that it is given
	s.err = registry.Guard(func() error {
		next, err := c.Decode(v.Text)
		if err == nil && s.set {
			next = c.Merge(s.value, next)
		}
		s.value, s.set = next, true
		return err
	})
}

func (c *registered) save(dst []byte, group int) []byte {
	s := &c.states[group]
	var encoded []byte
	if s.set && s.err == nil {
		s.err = registry.Guard(func() (err error) {
			encoded, err = c.Encode(s.value)
			return err
		})
	}
	if s.err != nil {
		encoded = []byte(s.err.Error())
	}
	dst = codec.AppendBool(dst, s.err != nil)
	return codec.AppendBytes(dst, encoded)
}

func (c *registered) merge(group int, src []byte) ([]byte, error) {
	r := newReader(src)
	failed := r.Bool()
	encoded := r.Bytes()
	if failed {
		c.states[group].err = errors.New(string(encoded))
	} else if len(encoded) > 0 {
		c.add(group, &record.Value{Type: record.String, Text: encoded}, nil)
	}
	return r.Rest, r.err()
}

func (c *registered) result(group int) (v record.Value, err error) {
	s := c.states[group]
	if !s.set || s.err != nil {
		return v, s.err
	}
	err = registry.Guard(func() (err error) {
		v, err = c.Result(s.value)
		return err
	})
	return v, err
}
