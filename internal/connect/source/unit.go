package source

import (
	"fmt"
	"io"

	"github.com/zeebo/xxh3"
)

// Unit is a stretch of input that has a name, and is read as one text. The audit shows it as a file.
type Unit struct {
	Name string
	Stat Stat
	// Span is set for a stretch of a sequence that goes on, such as a Kafka partition. The catalog then
	// remembers how far the sequence was read under that name, and not the unit. Line numbers are offsets.
	Span *Span
	// Feeder is the workflow that made the unit, if one did. Each feeder has a record time of its own.
	Feeder string
	// Key, if set, is part of the unit's identity: only a unit with the same key can be its duplicate.
	Key string
	// Waiting means that the unit is not ready to be read, as it may still be being written.
	Waiting bool
	// Fresh means that the unit changed so lately that it could change again and keep its Stat.
	Fresh bool
	// Fault is why the unit cannot be read, if listing it has shown that.
	Fault error `json:"-"`
}

// Stat is what a source can say of a unit without reading it. While it stays the same, so does the unit.
// The catalog stores it.
type Stat struct {
	Size          int64  `json:"size"`
	ModifiedNanos int64  `json:"modified"`
	ChangedNanos  int64  `json:"changed,omitempty"` // only in a local folder
	Tag           string `json:"tag,omitempty"`     // an object's ETag
	// Archive is set for a member of one. The times and the tag are then the archive's too.
	Archive ArchiveStat `json:"archive,omitzero"`
}

// ArchiveStat lets the collected members of an archive show that they are all that it has, so that it stays unopened.
type ArchiveStat struct {
	Size int64 `json:"size"`
	// Hash is of the names and the bytes of all that it holds, however that is packed.
	Hash uint64 `json:"hash"`
	// Members is how many collect.from has chosen, and Choice a hash of the patterns that it chose them with.
	Members int    `json:"members"`
	Choice  uint64 `json:"choice,omitempty"`
}

// Same reports whether two are of one version of a file. A tag outranks the times.
func (s Stat) Same(other Stat) bool {
	return s == other || (s.Tag != "" && s.Tag == other.Tag && s.Size == other.Size)
}

// Span is the offsets from From to just before To, in one partition of a topic. The catalog stores it.
type Span struct {
	TopicID   string `json:"topic_id"`
	Partition int    `json:"partition"`
	From      int64  `json:"from"`
	To        int64  `json:"to"`
}

// Position has the sequence of some name go on from the end of a span.
type Position struct {
	Name string
	Span Span
}

// Content identifies a unit's text, after decompression and decoding. The catalog stores it.
type Content struct {
	Hash string `json:"hash"` // XXH3, 128 bits, in hexadecimal
	Size int64  `json:"size"`
}

// NewContent identifies the text of some size that has been written to a hash.
func NewContent(hash *xxh3.Hasher, size int64) Content {
	return Content{Hash: fmt.Sprintf("%x", hash.Sum128().Bytes()), Size: size}
}

// ReadContent reads a text to its end, and identifies it.
func ReadContent(text io.Reader) (Content, error) {
	var hash xxh3.Hasher
	size, err := io.Copy(&hash, text)
	return NewContent(&hash, size), err
}

// Collected is what the catalog knows of a unit that has been collected.
type Collected struct {
	Content Content
	Stat    Stat // zero if it cannot vouch for the content
	// Partial means that an operator gave up the rest of it.
	Partial bool
	// Keep means that it holds the only whole copy of a record, which was too large for the reject log.
	Keep bool
	// Rejected means that what now has its name cannot be read.
	Rejected bool
	// Latest means that Batch, which collected it, is the latest.
	Batch  uint64
	Latest bool
}
