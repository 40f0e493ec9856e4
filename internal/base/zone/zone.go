// Package zone holds the rules of the world's time zones.
//
// They are built in, and the host's are never read. Hosts differ in their zone files,
// so two nodes of a workflow would put one instant in different months.
package zone

import (
	"archive/zip"
	_ "embed" // for the rules
	"io/fs"
	"strings"
	"sync"
	"time"
)

// The IANA time zone database, which is in the public domain, with its version as
// the zip's comment. scripts/zones makes it.
//
//go:embed zoneinfo.zip
var packed string

var rules = sync.OnceValues(func() (*zip.Reader, error) {
	return zip.NewReader(strings.NewReader(packed), int64(len(packed)))
})

// Load returns the zone with a name such as Europe/Berlin. Unlike time.LoadLocation,
// it knows no name for the host's own zone.
func Load(name string) (*time.Location, error) {
	if name == "UTC" {
		return time.UTC, nil
	}
	files, err := rules()
	if err != nil {
		return nil, err
	}
	data, err := fs.ReadFile(files, name)
	if err != nil {
		return nil, err
	}
	return time.LoadLocationFromTZData(name, data)
}
