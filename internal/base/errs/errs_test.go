package errs

import (
	"errors"
	"fmt"
	"io/fs"
	"testing"
)

func TestAClassKeepsTheWords(t *testing.T) {
	cause := fmt.Errorf("key.pem: %w", fs.ErrNotExist)
	sentinel := Mark(errors.New("refused"), ErrMistake, ErrConflict)
	for name, c := range map[string]struct {
		err       error
		is, isNot []error
	}{
		"marked":    {Mark(cause, ErrInvalid), []error{ErrInvalid, fs.ErrNotExist}, []error{ErrMistake}},
		"formatted": {Newf(ErrInvalid, "%w", cause), []error{ErrInvalid, fs.ErrNotExist}, []error{ErrMistake}},
		"recast":    {Recast(cause, sentinel), []error{sentinel, ErrMistake, ErrConflict}, []error{fs.ErrNotExist}},
	} {
		if c.err.Error() != cause.Error() {
			t.Errorf("%s: the words are %q", name, c.err)
		}
		for _, class := range c.is {
			if !errors.Is(c.err, class) {
				t.Errorf("%s: is not %q", name, class)
			}
		}
		for _, class := range c.isNot {
			if errors.Is(c.err, class) {
				t.Errorf("%s: is %q", name, class)
			}
		}
	}
	if Mark(nil, ErrInvalid) != nil || Recast(nil, ErrInvalid) != nil {
		t.Error("no error became one")
	}
}
