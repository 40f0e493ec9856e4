package e2e

import (
	"strings"
	"testing"

	"example.com/weir/internal/testkit"

	"example.com/weir/workflow"
)

// Each example is given what a sender may get wrong. It must keep that as rejects, and bill nothing for it.
func TestTheExamplesRejectWhatTheyCannotBill(t *testing.T) {
	t.Parallel()
	const event = `{"source":"eu","subject":"acme",`
	for example, c := range map[string]struct {
		file, text string
		reasons    []string
	}{
		"usage": {"in/usage-2026-03-03.csv", `record_id,subscriber,ts,service,duration_s,bytes,charge
r-1013,0046700001,2026-03-03T08:00:00Z,voice,60,,
`, []string{"charge: is required"}},
		"calls": {"in/switch1-0003.csv", `call_id,caller,called,answered,seconds,result
c-1009,+46701740605,112,2026-03-02 08:00:00,60,ANSWERED
c-1010,+46701740605,+4930901820,2026-03-02 08:05:00,60,ANSWERED
c-1011,+46701740605,+46701740611,2026-03-02 08:10:00,,ANSWERED
`, []string{"not in international form", "rates.csv has no row", "not that of a call"}},
		"metering": {"in/events-03.jsonl",
			event + `"id":"17","type":"storage","time":"2026-01-30T10:00:00Z","data":{"gb":300}}
` + event + `"id":"18","type":"completion","time":"2026-02-03T10:00:00Z","data":{"model":"large","total_tokens":300}}
` + event + `"id":"19","type":"completion","time":"2026-02-03T10:00:00Z","data":{"model":"large","tokens":-300}}
` + event + `"id":"20","type":"embedding","time":"2026-02-03T10:00:00Z","data":{"model":"large","tokens":300}}
`, []string{"late", "has no tokens or gb", "below 0", "no branch bills"}},
	} {
		t.Run(example, func(t *testing.T) {
			h := embedded(t)
			h.copyExample(example)
			h.run()
			h.Write(c.file, c.text)
			p := h.Start("weir", "run", workflowFile, "--json")
			h.Ends(p, 3)
			summary := testkit.DecodeLines[workflow.Summary](h, p.Stdout.String())[0]
			testkit.Equal(h, "rejected and written",
				[2]int64{summary.Rejected + summary.RejectedRows, summary.Written}, [2]int64{int64(len(c.reasons)), 0})
			rejects := h.Weir("rejects", "list", workflowFile)
			for _, reason := range c.reasons {
				h.Assert(strings.Contains(rejects, reason), "%q is not in:\n%s", reason, rejects)
			}
		})
	}
}
