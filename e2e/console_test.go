package e2e

import (
	"net/http"
	"strings"
	"testing"

	"example.com/weir/internal/testkit"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

const (
	markup = `<img src=x onerror="document.title='run'"><script>alert(1)</script>`

	consoleWorkflow = `
name: calls
partition: {max_scale_factor: 2}
collect: {from: in/*.csv, settle: 0s, fields: {n: int}}
steps:
  - dedup: {fields: [id]}
  - aggregate: {by: [who], close: {timeout: 1h}, values: {total: sum(n)}}
forward: {to: out}`
)

func TestAnOperatorPutsThingsRightInTheConsole(t *testing.T) {
	h := embedded(t)
	b := h.browser()
	h.Write(workflowFile, consoleWorkflow)
	h.Write("in/a.csv", "id,who,n\n1,<b>ana</b>,5\n<i>,ben,1\n<i>,ben,1\n2,<b>ana</b>,<u>six</u>\n")
	h.Write("error", markup)
	h.Write(queueFile, `queues: {q: {partitions: 1, max_attempts: 1, handler: {exec: [sh, -c, 'cat >args; test -e mended || { cat error >&2; exit 1; }']}}}`)
	v := h.serve(workflowFile)
	testkit.Equal(h, "status", v.post(`{"label": "<b>invoice</b>", "args": {"number": 12345678901234567891}}`), http.StatusCreated)

	b.logIn(v.url, "wrong")
	b.sees("not one of this server's tokens")
	b.write("t\r")
	b.press("calls")
	b.sees("Read 4", "Duplicates 1", "Open rejects 1")
	b.press("Duplicates")
	b.sees("in/a.csv:4 id=<i>")
	b.press("Rejects")
	b.sees("n: … is not an int", "2,<b>ana</b>,<u>six</u>")
	b.press("Edit…")
	b.write("2,<b>ana</b>,sixx")
	b.press("Save and replay")
	b.sees(`"sixx" is not an int`)
	b.write("2,<b>ana</b>,6")
	b.press("Save and replay")
	b.sees("Replayed 1 reject: 1 accepted", "No reject is waiting.")
	b.press("Sessions")
	b.sees("<b>ana</b> 11")
	b.press("Flush…")
	b.press("Flush")
	b.sees("Flushed, and wrote 2 rows.")
	b.press("Batches")
	b.press("1")
	b.sees("4 read = 0 filtered + 1 rejected + 1 duplicates + 2 accepted")
	b.press("in/a.csv")
	b.sees("Fed", "out/calls-")
	published := h.Glob("out/*.csv")
	var rows []string
	for _, path := range published {
		rows = append(rows, h.Read(path))
	}
	testkit.MustContain(h, strings.Join(rows, ""), "<b>ana</b>,11\n", "ben,1\n")

	b.press("Queues")
	b.press("1") // the count of broken jobs
	b.sees("Broken jobs", markup)
	b.press("<b>invoice</b>")
	b.sees("Failed attempts", markup, "12345678901234567891")
	b.press("Edit…")
	b.write(`{"number": 12345678901234567892}`)
	b.press("Save")
	b.sees("Saved.")
	h.Write("mended", "")
	b.press("Retry")
	b.sees("<b>invoice</b> done")
	testkit.Equal(h, "arguments", h.Read("args"), `{"number":12345678901234567892}`)

	b.press("q")
	b.press("Pause…")
	b.write("<b>maintenance</b>\r")
	b.sees("Paused by admin", ": <b>maintenance</b>")
	testkit.MustContain(h, h.Weir("queue", "status", queueFile), "q is Paused, by admin")
	b.press("Live trace")
	b.sees("Live trace active")
	testkit.Equal(h, "status", v.post(`{"label": "<b>later</b>"}`), http.StatusCreated)
	b.sees("enqueued q <b>later</b>")
	b.press("Queues")
	b.press("q")
	b.sees("Waiting 1")
	b.press("Purge…")
	b.sees("Delete 1 job?", "This cannot be undone.")
	b.do(chromedp.KeyEvent(kb.Enter)) // a question that cannot be undone starts on Cancel
	b.press("Resume")
	b.sees("Waiting 0", "Done 2")

	v.stop()
	b.sees("This node does not answer. What is shown below is out of date.")
}

func TestTheConsoleShowsAPartitionMoveAndANodeGoMissing(t *testing.T) {
	h := onKafka(t)
	b := h.browser()
	h.Write(workflowFile, consoleWorkflow)
	flags := []string{"--listen", ":0", "--observer-token", "t"}
	first := h.worker("first", flags...)
	h.untilEven(2, first)
	b.logIn(first.events("listening")[0].URL+"/#/workflows/calls/partitions", "t")
	b.sees("first · 2 partitions", "No partition has moved")

	second := h.worker("second", flags...)
	b.sees("first · 1 partition ·", "second · 1 partition ·")
	status := h.status()
	b.sees(first.in(status).Name + " " + second.in(status).Name) // among the rebalances

	second.kill()
	b.sees("first · 2 partitions", second.in(status).Name+" "+first.in(status).Name)
	b.press("Overview")
	b.sees("Node " + second.in(status).Name + " is missing.")

	third := h.worker("third", flags...)
	h.untilEven(2, first, third)
	stopped := third.in(h.status()).Name
	third.stop()
	b.press("Nodes")
	b.sees(second.in(status).Name+" missing", stopped+" stopped", "calls partitions 0–1")
	b.lacks("partitions 0 ", "partitions 1")
}

func TestTheConsoleShowsBranches(t *testing.T) {
	h := embedded(t)
	b := h.browser()
	h.copyExample("metering")
	h.Write("in/events-03.jsonl", `{"id":"11","source":"eu","type":"completion","time":"2026-02-03T10:00:00Z",`+
		`"subject":"acme","data":{"user":"ann","model":"huge","tokens":7}}`+"\n")
	h.Write(queueFile, "queues: {}")
	v := h.serve(workflowFile)

	b.logIn(v.url, "t")
	b.press("metering")
	b.sees("Branch tokens Got 11 Steps when", "or else reject Filtered 2 Rejected 1", "Branch storage Got 11", `"storage" Filtered 9`, "Balance", "Written 4")
	b.press("Rejects")
	b.sees("in/events-03.jsonl:1 branch tokens")
	b.press("Sessions")
	b.sees("Branch users")
	b.press("Batches")
	b.press("1")
	b.sees("Branches", "tokens 11 2 1 0 8 4", "tokens in tokens", "balance 2 in requests")
}
