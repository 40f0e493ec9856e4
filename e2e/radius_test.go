package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"example.com/weir/internal/testkit"
	"example.com/weir/workflow"
)

// Ana's A1 ends at 2³² + 905032704. Cho has the same id on another device, which sends no
// Gigawords: 2³² + 205032704 is 4500000000, and two silent hours cut that into two rows.
func TestRadiusExample(t *testing.T) {
	onBoth(t, func(h *harness) {
		h.copyExample("radius")
		testkit.Equal(h, "summary", h.run(), workflow.Summary{
			Files: 3, Read: 14, Duplicates: 1, Accepted: 13, Written: 8, OpenSessions: 1,
		})
		h.WantRows("out/sessions",
			"192.0.2.1,,A1,ana@example.com,2026-03-01T18:10:00Z,4200,80000,5200000000,when",
			"192.0.2.1,,A2,ana@example.com,2026-03-01T20:05:00Z,300,500,1200000,when",
			"192.0.2.1,,B7,ben@example.com,2026-03-01T22:50:00Z,3000,6000,48000000,idle",
			"192.0.2.2,,A1,cho@example.com,2026-03-01T17:30:00Z,1800,100,4000000000,idle",
			"192.0.2.2,,A1,cho@example.com,2026-03-01T19:30:00Z,7200,50,500000000,when")
		const day = ",2026-02-28T23:00:00Z,2026-03-01T23:00:00Z,"
		h.WantRows("out/days",
			"ana@example.com"+day+"4500,80500,5201200000",
			"ben@example.com"+day+"3000,6000,48000000",
			"cho@example.com"+day+"9000,150,4500000000")
	})
}

func TestRadiusDetailExample(t *testing.T) {
	h := embedded(t)
	h.copyExample("radius")
	h.Write(workflowFile, h.Read("detail.yaml"))
	testkit.Equal(h, "summary", h.run("--flush"), workflow.Summary{Files: 1, Read: 3, Accepted: 3, Written: 2})
	h.WantRows("out/detail/sessions", "192.0.2.1,,A1,ana@example.com,2026-03-01T18:10:00Z,4200,80000,5200000000,when")
	h.WantRows("out/detail/days", "ana@example.com,2026-02-28T23:00:00Z,2026-03-01T23:00:00Z,4200,80000,5200000000")
}

func TestRadiusExampleOnPublicFiles(t *testing.T) {
	for _, c := range []struct {
		workflow, in, out string
		files             []string
	}{
		{workflowFile, "in", "out", []string{"accounting.csv"}},
		{"detail.yaml", "radacct/lab", "out/detail", []string{"detail-dl", "detail-ul"}},
	} {
		t.Run(c.workflow, func(t *testing.T) {
			h := embedded(t)
			public := testkit.PublicData(h, "radius-wba")
			h.copyExample("radius")
			h.Write(workflowFile, h.Read(c.workflow))
			h.RemoveAll("in")
			h.RemoveAll("radacct")
			for _, name := range c.files {
				h.Write(filepath.Join(c.in, name), h.Read(filepath.Join(public, name)))
			}
			testkit.Equal(h, "records accepted", h.run("--flush").Accepted, radiusRecords)
			var sessions []string
			for _, row := range h.Rows(c.out + "/sessions") {
				cells := strings.Split(row, ",")
				sessions = append(sessions, cells[2]+","+strings.Join(cells[5:8], ","))
			}
			testkit.Equal(h, "sessions", strings.Join(sessions, " "), strings.Join(radiusSessions, " "))
		})
	}
}
