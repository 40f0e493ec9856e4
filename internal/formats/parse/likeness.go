package parse

import (
	"bytes"
	"fmt"
	"maps"

	"github.com/zeebo/xxh3"
)

// RecordHasher returns what gives a record's text the hash by which it is known in a file that comes again.
// The catalog stores those, so they must not change.
func (l *Layout) RecordHasher() func(raw []byte) uint64 {
	ofFile := maps.Clone(l.OfFile)
	if l.CDRHeaders { // which tell of the delivery, and not of the records
		maps.DeleteFunc(ofFile, func(name, _ string) bool { return cdrFileColumns[name] != nil })
	}
	// A record means something else under another header.
	seed := xxh3.HashString(fmt.Sprint(string(l.essence(l.Header)), ofFile))
	return func(raw []byte) uint64 { return xxh3.HashSeed(l.essence(raw), seed) }
}

// essence leaves out what may differ when the same record is written again.
func (l *Layout) essence(raw []byte) []byte {
	switch {
	case l.Kind == "xml":
		return bytes.Join(bytes.Fields(raw), nil)
	case l.Sheet: // where a note beside the table widens every row
		return bytes.TrimRight(raw, ",\r\n")
	}
	return bytes.TrimRight(raw, "\r\n")
}
