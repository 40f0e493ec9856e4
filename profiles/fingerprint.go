package profiles

import (
	"fmt"
	"regexp"
)

// notOfReading matches the settings that cannot change what a record is read as. Nodes may differ
// in them, and some are secret. Anything else counts, so a new setting is safe without a thought.
var notOfReading = regexp.MustCompile(`^(` +
	`forward|rejects|duplicates|history|audit\.(keep|manifests)|steps\.branches|(profiles|partition|audit)$|` +
	`collect\.(from|after|changed|replaces|remember|settle|marker|poll|sequence)|` +
	`collect\.schema_registry|` +
	`(profiles\.)?partition\.(.*\.)?max_scale_factor|` +
	`(collect\.|profiles\.|steps\.route\.(.*\.)?)?(s3|sftp|kafka|postgres|mysql)` +
	`)(\.|$)`)

// noteRead adds a setting to the Workflow's Reading.
func (n node) noteRead(value string) {
	if !notOfReading.MatchString(n.path) {
		_, _ = fmt.Fprintf(&n.reading, "%q %q\n", n.path, value) // a hash takes everything
	}
}
