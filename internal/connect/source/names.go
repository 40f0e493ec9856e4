package source

import (
	"path"
	"regexp"
	"strings"
)

// A rotated log gets a number or a date, after its name or before its extension.
const rotationPattern = `[._-]\d[\dT._:-]*$`

var (
	compressionEnding = regexp.MustCompile(`(?i)\.(gz|zst|zstd|zip)$`)
	rotationEnding    = regexp.MustCompile(rotationPattern)
	rotationAlone     = regexp.MustCompile(`^` + rotationPattern)
)

// Uncompressed returns a file's name without the ending that compression gave it.
func Uncompressed(name string) string { return compressionEnding.ReplaceAllString(name, "") }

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
	return Uncompressed(name) == Uncompressed(was) || (strings.HasPrefix(base, wasBase) && IsRotationOf(base, wasBase))
}
