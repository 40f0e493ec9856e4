package source

import (
	"path"
	"regexp"
	"strings"

	"example.com/weir/internal/formats/decompress"
)

// A rotated log gets a number or a date, after its name or before its extension.
const rotationPattern = `[._-]\d[\dT._:-]*$`

var (
	compressionEnding = regexp.MustCompile(`(?i)\.(gz|zst|zstd|bz2|zip)$`)
	rotationEnding    = regexp.MustCompile(rotationPattern)
	rotationAlone     = regexp.MustCompile(`^` + rotationPattern)
)

// Uncompressed returns a file's name without the ending that compression gave it.
func Uncompressed(name string) string { return compressionEnding.ReplaceAllString(name, "") }

// ArchiveOf returns the archive that a member's name starts with: in/a.zip for in/a.zip/x.csv.
// It goes by the name alone, so it cannot tell an archive from a folder that is named like one.
func ArchiveOf(name string) (archive string, isMember bool) {
	for i := range len(name) {
		if name[i] == '/' && decompress.IsArchive(name[:i]) {
			return name[:i], true
		}
	}
	return "", false
}

// IsOrHolds reports whether one name is another, or is that of the other's archive.
func IsOrHolds(name, other string) bool {
	archive, isMember := ArchiveOf(other)
	return name == other || (isMember && name == archive)
}

// IsRepacked reports whether two names are of one text, packed in two ways. A zip of
// one file has that file's text under its own name, and may come again with more files.
func IsRepacked(name, was string) bool {
	return Uncompressed(name) == Uncompressed(was) || IsOrHolds(was, name) || IsOrHolds(name, was)
}

// beforeRotation turns calls.csv.1.gz into calls.csv.
func beforeRotation(name string) string {
	return rotationEnding.ReplaceAllString(Uncompressed(name), "")
}

// IsRotationOf reports whether log rotation could give a name to a log, as it
// gives calls.csv.1, calls-20260310.csv or calls.csv.gz to calls.csv.
func IsRotationOf(name, log string) bool {
	if name == log {
		return false
	}
	name = Uncompressed(name)
	added, found := strings.CutPrefix(name, log)
	if !found {
		extension := path.Ext(log)
		added, found = strings.CutPrefix(name, strings.TrimSuffix(log, extension))
		found = found && strings.HasSuffix(added, extension)
		added = strings.TrimSuffix(added, extension)
	}
	return found && (added == "" || rotationAlone.MatchString(added))
}

// IsSameFile reports whether a name is what another becomes by compression or rotation. A number before the
// extension does not count, as a copy or the next of a series has one too.
func IsSameFile(name, was string) bool {
	base, wasBase := path.Base(name), path.Base(was)
	return IsRepacked(name, was) || (strings.HasPrefix(base, wasBase) && IsRotationOf(base, wasBase))
}
