// Package errs sorts errors into classes, which decide an exit status, an HTTP
// status, and whether to try again. Test for a class with errors.Is.
//
// A class never changes an error's words. Any error can serve as a class, so a
// package can put a sentinel of its own in one of these, and use that in turn.
package errs

import (
	"errors"
	"fmt"
)

// The classes that packages share.
var (
	// ErrMistake is in a file, a flag or an option, so trying again would not help.
	ErrMistake = errors.New("mistake")
	// ErrInvalid is in the content of a request.
	ErrInvalid = errors.New("invalid")
	// ErrNotFound means that a request names something that is not there.
	ErrNotFound = errors.New("not found")
	// ErrConflict means that a request cannot be met in the present state.
	ErrConflict = errors.New("conflict")
	// ErrTooLarge means that a request is over a limit of size.
	ErrTooLarge = errors.New("too large")
	// ErrUnavailable means that something is out of reach, and may come back.
	ErrUnavailable = errors.New("unavailable")
)

// Newf formats an error as fmt.Errorf does, and puts it in a class.
func Newf(class error, format string, args ...any) error {
	return Mark(fmt.Errorf(format, args...), class)
}

// Mark puts err in some classes, besides all that it is already. It leaves nil alone.
func Mark(err error, classes ...error) error {
	if err == nil {
		return nil
	}
	return &classed{text: err.Error(), is: append([]error{err}, classes...)}
}

// Recast returns an error that has err's words, and is nothing but the class. It leaves nil alone.
//
// Use it where the cause could mislead: a source that cannot be reached for want
// of a key file must not pass for an input file that does not exist.
func Recast(err, class error) error {
	if err == nil {
		return nil
	}
	return &classed{text: err.Error(), is: []error{class}}
}

type classed struct {
	text string
	is   []error
}

func (c *classed) Error() string   { return c.text }
func (c *classed) Unwrap() []error { return c.is }
