// Package codec versions everything that Weir writes to a log or a data folder.
//
// A stored value starts with its format's version byte. A reader refuses a
// version it does not know, so an older Weir never misreads a newer one's data.
// What follows is JSON or, where speed matters, varints and bytes; see Reader.
package codec

import (
	"encoding/json"
	"errors"
	"fmt"
)

// ErrNewer marks data written by a later release.
var ErrNewer = errors.New("upgrade Weir to read it")

// Format names one kind of stored value and the newest version of it.
type Format struct {
	Name    string
	Version byte
	Oldest  byte // that can be read, if not 1. No release wrote an older one
}

// Open checks the version byte and returns what follows it.
func (f Format) Open(data []byte) ([]byte, error) {
	switch {
	case len(data) == 0 || data[0] == 0:
		return nil, f.Damaged()
	case data[0] > f.Version:
		return nil, fmt.Errorf("%s has format version %d, and this Weir reads up to version %d; %w",
			f.Name, data[0], f.Version, ErrNewer)
	case data[0] < f.Oldest:
		return nil, fmt.Errorf("%s has format version %d, which no release of Weir reads; "+
			"finish with the build that wrote it, "+
			"or start afresh under another workflow name", f.Name, data[0])
	}
	return data[1:], nil
}

// Damaged is the error for a value that does not follow its format.
func (f Format) Damaged() error {
	return fmt.Errorf("%s is damaged, or was not written by Weir", f.Name)
}

// Marshal stores v as JSON, the encoding of everything off the hot path.
// It panics if v is of a type that JSON cannot hold.
func (f Format) Marshal(v any) []byte {
	body, err := json.Marshal(v)
	if err != nil {
		panic(fmt.Sprintf("codec: %s: %v", f.Name, err))
	}
	return append([]byte{f.Version}, body...)
}

// Unmarshal reverses Marshal.
func (f Format) Unmarshal(data []byte, v any) error {
	body, err := f.Open(data)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(body, v); err != nil {
		return fmt.Errorf("%w: %w", f.Damaged(), err)
	}
	return nil
}
