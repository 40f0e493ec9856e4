package catalog

import (
	"encoding/binary"
	"strings"

	"github.com/zeebo/xxh3"

	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/record/tally"
	"example.com/weir/internal/storage/table"
)

// The index of names finds the batches that read or wrote a file. It goes by
// the name without its folder, as that is all that a user may know of it.

const (
	inputNames  = 'i'
	outputNames = 'o'
)

// BaseName cuts a folder or a topic from a name.
func BaseName(name string) string { return name[strings.LastIndexAny(name, "/:")+1:] }

func namePrefix(kind byte, name string) []byte {
	return binary.BigEndian.AppendUint64(append([]byte(table.CatalogNameIndex), kind), xxh3.HashString(BaseName(name)))
}

func nameKey(kind byte, at Place, name string) []byte {
	return append(appendPlace(namePrefix(kind, name), at), name...)
}

func appendPlace(key []byte, at Place) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(key, at.Batch), uint32(at.Index))
}

// inputNameKeys lists a member under its archive's name too.
func inputNameKeys(at Place, name string) [][]byte {
	name = string([]rune(name)) // as JSON gives it back, so that its entry can be found to be deleted
	keys := [][]byte{nameKey(inputNames, at, name)}
	if archive, isMember := source.ArchiveOf(name); isMember {
		keys = append(keys, nameKey(inputNames, at, archive))
	}
	return keys
}

func outputNameKeys(batch uint64, outputs []tally.Output) (keys [][]byte) {
	for _, o := range outputs {
		keys = append(keys, nameKey(outputNames, Place{Batch: batch}, o.Name))
	}
	return keys
}

func indexOutputs(w table.Writer, batch uint64, outputs []tally.Output) {
	reindex(w, nil, outputNameKeys(batch, outputs))
}

// EachInputLike visits in order, from a place on, the inputs that have the
// same BaseName as a file, or whose archive has. visit gets the name that is alike, and may return table.ErrStop.
func (l *Catalog) EachInputLike(file string, from Place, visit func(at Place, name string) error) error {
	return l.eachNameLike(inputNames, file, from, visit)
}

// EachOutputLike is EachInputLike for all outputs. Their places have only a batch.
func (l *Catalog) EachOutputLike(file string, visit func(at Place, name string) error) error {
	return l.eachNameLike(outputNames, file, Place{}, visit)
}

func (l *Catalog) eachNameLike(kind byte, file string, from Place, visit func(Place, string) error) error {
	prefix := namePrefix(kind, file)
	return l.scanIndex(appendPlace(namePrefix(kind, file), from), table.End(prefix), false, func(key []byte) error {
		rest := key[len(prefix):]
		name := string(rest[12:])
		if BaseName(name) != BaseName(file) {
			return nil
		}
		return visit(Place{binary.BigEndian.Uint64(rest), int(binary.BigEndian.Uint32(rest[8:]))}, name)
	})
}
