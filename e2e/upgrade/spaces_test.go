package upgrade

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/weir/internal/cli/backup"
	"example.com/weir/workflow"
)

// The program of formats-1 did not trim cells. It made spaces.zip by running these
// workflows on spacedFile and spacedSites, so they must stay as they are.
var spacedSteps = map[string]string{
	"keyed": `
  - filter: result == "OK"
  - dedup: {fields: [id]}`,
	"whole": `
  - dedup: {fields: all}`,
	"looked-up": `
  - lookup: {file: sites.csv, match: {nas: nas}, fields: {site: string}}
  - dedup: {fields: [site, ts]}`,
	"counted": `
  - map: {login: 'user + "@" + nas'}
  - dedup: {fields: [login, id]}
  - aggregate:
      by: [login]
      time_field: ts
      close: {when: status == "Stop"}
      values: {records: count(), octets: delta(octets)}`,
}

const spacedFile = `id,user,nas,result,status,ts,octets
 1 , acme ,n1,OK,Interim,2026-12-29T10:00:00Z,100
`

const spacedSites = "nas,site\nn1,north \n"

func spacedWorkflow(name string) string {
	return "name: " + name + "\npartition: {max_scale_factor: 4}\n" +
		"collect: {from: in, fields: {ts: timestamp, octets: int}}\n" +
		"forward: {to: out/" + name + "}\nsteps:" + spacedSteps[name] + "\n"
}

func TestKeysStoredWithSpacesStillMatch(t *testing.T) {
	s := newStory(t, workflow.Kafka{}, secondHour)
	s.options.Now = func() time.Time { return time.Date(2026, 12, 29, 18, 0, 0, 0, time.UTC) }
	_, err := backup.Restore(t.Context(), filepath.Join("testdata", "formats-1", "spaces.zip"), s.Path(".weir"))
	s.Must(err)
	s.Remove("in/1.csv") // the other story's
	s.Write("sites.csv", spacedSites)
	header, first, _ := strings.Cut(spacedFile, "\n")
	s.Write("in/2.csv", header+"\n2, acme ,n1,OK ,Stop ,2026-12-29T10:05:00Z,150\n"+first)

	// The first record is a duplicate, its session goes on, and all but the keys are trimmed.
	for name, want := range map[string]string{
		"keyed":     "2,acme,n1,OK,Stop,2026-12-29T10:05:00Z,150",
		"whole":     "2,acme,n1,OK,Stop,2026-12-29T10:05:00Z,150",
		"looked-up": "2,acme,n1,OK,Stop,2026-12-29T10:05:00Z,150,north ",
		"counted":   " acme @n1,2,150",
	} {
		s.Write(name+".yaml", spacedWorkflow(name))
		got := s.run(name, workflow.Batches{})
		s.equal(name+": duplicates, accepted and written", []int64{got.Duplicates, got.Accepted, got.Written}, []int64{1, 1, 1})
		paths := s.Glob("out/" + name + "/*.csv")
		s.equal(name+" has its row", slices.ContainsFunc(paths, func(path string) bool {
			text, _ := os.ReadFile(path)
			return strings.HasSuffix(string(text), "\n"+want+"\n")
		}), true)
	}

	s.Write("in/3.csv", header+"\n3,acme,n1,OK,Interim,2026-12-29T10:00:00Z,100\n")
	s.equal("duplicates by the spaces of the lookup alone", s.run("looked-up", workflow.Batches{}).Duplicates, 1)
}
