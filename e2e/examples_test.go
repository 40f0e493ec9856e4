package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/weir/internal/testkit"

	"example.com/weir/internal/testkit/rig"
	"example.com/weir/workflow"
)

// copyExample copies a folder under examples, without what a run there has left.
func (h *harness) copyExample(name string) {
	h.Helper()
	h.CopyFrom(filepath.Join(rig.Root(), "examples", name))
	h.RemoveAll(".weir")
	h.RemoveAll("out")
}

func TestEveryExampleRuns(t *testing.T) {
	t.Parallel()
	found := 0
	err := fs.WalkDir(os.DirFS(filepath.Join(rig.Root(), "examples")), ".", func(
		path string, _ fs.DirEntry, err error,
	) error {
		if filepath.Base(path) == workflowFile {
			found++
			t.Run(filepath.Dir(path), func(t *testing.T) {
				h := embedded(t)
				h.copyExample(filepath.Dir(path))
				summary := h.run()
				h.Assert(summary.Read > 0 && summary.Written > 0, "it did nothing: %#v", summary)
				files, _ := filepath.Glob(h.Path("*.yaml"))
				for _, file := range files {
					h.Weir("test", file)
				}
			})
		}
		return err
	})
	if err != nil || found == 0 {
		t.Fatalf("found %d examples: %v", found, err)
	}
}

func TestUsageExample(t *testing.T) {
	onBoth(t, func(h *harness) {
		h.copyExample("usage")
		testkit.Equal(h, "summary", h.run(), workflow.Summary{Files: 2, Read: 14, Duplicates: 2, Accepted: 12, Written: 7})
		testkit.Equal(h, "rows", strings.Join(h.Rows("out"), "\n"), `0046700001,data,1,600,10485760,0.1000
0046700001,sms,2,,,0.1000
0046700001,voice,2,185,,0.3700
0046700002,data,2,5400,262144000,2.5000
0046700002,voice,2,60,,0.1200
0046700003,sms,1,,,0.0500
0046700003,voice,2,395,,0.7900`)
	})
}

func TestCallsExample(t *testing.T) {
	onBoth(t, func(h *harness) {
		h.copyExample("calls")
		testkit.Equal(h, "summary", h.run(), workflow.Summary{
			Files: 2, Read: 9, Filtered: 1, Duplicates: 1, Accepted: 7, Written: 12,
		})
		testkit.Equal(h, "rated calls", len(h.Rows("out/calls")), 7)
		h.WantRows("out/totals",
			"+46701740605,Sweden mobile,2,169,0.1409",
			"+46701740605,Sweden,1,600,0.1000",
			"+46701740605,United Kingdom,1,120,0.0600",
			"+46701740606,North America,1,60,0.0200",
			"+46701740606,United Kingdom mobile,2,150,0.2250")
	})
}

// March comes to 15.00, and then again to 13.00. The figures are worked out by hand.
func TestCostsExample(t *testing.T) {
	onBoth(t, func(h *harness) {
		h.copyExample("costs")
		h.run()
		first := []string{
			"2026-03-01T00:00:00Z,research,Compute,2,7.50", "2026-03-01T00:00:00Z,research,Storage,1,2.00",
			"2026-03-01T00:00:00Z,shop,Compute,1,4.00", "2026-03-01T00:00:00Z,shop,Databases,1,1.50",
			"2026-04-01T00:00:00Z,shop,Compute,1,0.75",
		}
		h.WantRows("out", first...)

		h.Write("in/costs-2026-03-v2.csv", h.Read("later/costs-2026-03-v2.csv"))
		testkit.Equal(h, "summary", h.run(), workflow.Summary{
			Files: 1, Read: 5, Accepted: 5, Corrections: 1, TakenBack: 2, Added: 1,
		})
		h.WantRows("out/_corrections",
			"2026-03-01T00:00:00Z,research,Compute,2,7.50,-1", "2026-03-01T00:00:00Z,shop,Databases,1,1.50,-1",
			"2026-03-01T00:00:00Z,research,Compute,3,7.00,1")
		testkit.Equal(h, "export", h.Weir("export", workflowFile), `period,account,service,lines,cost
2026-03-01T00:00:00Z,research,Compute,3,7.00
2026-03-01T00:00:00Z,research,Storage,1,2.00
2026-03-01T00:00:00Z,shop,Compute,1,4.00
2026-04-01T00:00:00Z,shop,Compute,1,0.75
`)
	})
}

// The figures are worked out by hand from the example's events and prices.
func TestMeteringExample(t *testing.T) {
	onBoth(t, func(h *harness) {
		h.copyExample("metering")
		testkit.Equal(h, "summary", h.run(), workflow.Summary{
			Files: 2, Read: 11, Duplicates: 1, Accepted: 10, Written: 11, OpenSessions: 4,
		})
		const january = ",2026-01-01T00:00:00Z,2026-02-01T00:00:00Z,"
		h.WantRows("out/tokens",
			"acme,large"+january+"1100000,15.00", // 600,000 at 15.00 and 500,000 at 12.00
			"acme,small"+january+"250000,0.50",
			"globex,large"+january+"100000,1.20",
			"globex,small"+january+"200000,0.40")
		h.WantRows("out/requests",
			"acme,growth"+january+"4,0.40",
			"globex,growth"+january+"1,0.30", // the month's third
			"globex,starter"+january+"2,0.50")
		h.WantRows("out/users", "acme"+january+"3,16.00", "globex"+january+"1,0.00")
		h.WantRows("out/storage", "acme"+january+"410,200.000,50.00") // 21 days of 100 and 10 of 410
		h.WantRows("out/alerts", "acme,2026-01-15T00:00:00Z,1100000")
	})
}
