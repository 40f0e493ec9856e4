package source

// Stat is what the source says of a file. While it stays the same, so does the file.
type Stat struct {
	Size          int64  `json:"size"`
	ModifiedNanos int64  `json:"modified"`
	ChangedNanos  int64  `json:"changed,omitempty"` // only in a local folder
	Tag           string `json:"tag,omitempty"`     // an object's ETag
}

// Same reports whether two are of one version of a file. A tag outranks the times.
func (s Stat) Same(other Stat) bool {
	return s == other || (s.Tag != "" && s.Tag == other.Tag && s.Size == other.Size)
}

// Content identifies a unit's text, after decompression and decoding.
type Content struct {
	Hash string `json:"hash"` // XXH3, 128 bits, in hexadecimal
	Size int64  `json:"size"`
}
