package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"example.com/weir/internal/testkit"
)

const (
	teamQueues = `
queues:
  standard: {partitions: 1}
  q: {partitions: 1, lock_group: accounts, handler: {exec: [sh, -c, 'tee -a ran']}}
  payroll: {partitions: 1, virtual: true}
schedules:
  yearly: {cron: '@yearly', queue: q, args: {from: file}}`

	teamAccess = `
tokens:
  mia: {role: admin, secret: mia-0123456789abc, queues: [q]}
  ben: {role: observer, secret: ben-0123456789abc}`
)

// reach tabs to the dialog's field that has a name.
func (b browser) reach(name string) {
	b.harness.Helper()
	b.harness.Until(func() error {
		focused, err := b.evaluate(`document.querySelector("dialog") ? document.activeElement.name ?? "" : "no dialog"`)
		if err == nil && focused != name && focused != "no dialog" {
			b.do(chromedp.KeyEvent(kb.Tab))
		}
		return testkit.Expect(focused == name, "Tab does not reach the field %q: %v", name, err)
	})
}

// fill takes the names of a dialog's fields, each followed by its new text.
func (b browser) fill(namesAndTexts ...string) {
	b.harness.Helper()
	for i := 0; i < len(namesAndTexts); i += 2 {
		b.reach(namesAndTexts[i])
		b.write(kb.Delete + namesAndTexts[i+1])
	}
}

// loseAnswer has the next change reach the server, and its answer not reach the page.
func (b browser) loseAnswer() {
	b.harness.Helper()
	_, err := b.evaluate(`{
		const real = fetch;
		fetch = async (address, options) => {
			const response = await real(address, options);
			if (options.method === "GET") return response;
			fetch = real;
			throw new Error("lost");
		};
		"" }`)
	b.harness.Must(err)
}

// pressTwice presses a dialog's button again, after its first answer was lost.
func (b browser) pressTwice(text string) {
	b.harness.Helper()
	b.loseAnswer()
	b.press(text)
	b.sees("This node does not answer.")
	b.press(text)
}

func (b browser) lacks(phrases ...string) {
	b.harness.Helper()
	text, err := b.evaluate(`document.body.innerText`)
	b.harness.Must(err)
	for _, phrase := range phrases {
		if strings.Contains(text, phrase) {
			b.harness.Errorf("the page has %q: %s", phrase, text)
		}
	}
}

func (b browser) open(v server, address string, phrases ...string) {
	b.harness.Helper()
	_, err := b.evaluate(`location.href = "` + v.url + "/#" + address + `"`)
	b.harness.Must(err)
	b.sees(phrases...)
}

func (v server) call(method, path, body string) string {
	v.harness.Helper()
	request := testkit.Request{Method: method, URL: v.url + "/api/v1" + path, Token: "t", Body: body}
	status, answer, err := request.Do(v.harness.Context())
	v.harness.Must(err)
	testkit.Equal(v.harness, method+" "+path+": "+answer, status, http.StatusOK)
	return answer
}

func servedToTeams(t *testing.T) (*harness, server, browser) {
	h := embedded(t)
	b := h.browser()
	h.Write(queueFile, teamQueues)
	h.Write("access.yaml", teamAccess)
	return h, h.serve("--access", "access.yaml"), b
}

func TestSchedulesInTheConsole(t *testing.T) {
	h, v, b := servedToTeams(t)
	b.logIn(v.url, "mia-0123456789abc")
	b.sees("mia (admin of queue q)", "q Running")
	b.lacks("payroll", "standard", "Workflows")
	b.press("Schedules")
	b.press("yearly")
	b.sees("in the queue file", `"from": "file"`, "Run now…", "Pause…")
	b.lacks("Edit…", "Delete…")

	b.press("Schedules")
	b.press("Add a schedule…")
	b.fill("name", "yearly", "cron", "0 12 * * ? *", "args", `{"n": 12345678901234567891}`, "label", markup)
	b.press("Add")
	b.sees("There is already a schedule yearly.")
	b.fill("name", "leap")
	b.press("Add")
	b.sees("it seems to end in a year")
	b.fill("cron", "0 8 29 2 *")
	b.pressTwice("Add")
	b.sees("leap is added.", "-02-29 08:00:00 UTC")
	b.press("leap")
	b.sees(markup, "mia Added schedule leap")
	b.press("Pause…")
	b.write("<b>audit</b>\r")
	b.sees("leap is paused.", "Paused by mia", ": <b>audit</b>", "Next –")
	b.press("Run now…")
	b.pressTwice("Run")
	b.sees("Added job leap@")
	b.press("Resume")
	b.sees("leap is resumed.", "leap active")

	b.press("Edit…")
	b.fill("zone", "Asia/Tokyo")
	v.call(http.MethodPatch, "/schedules/leap", `{"priority": 7}`) // someone else's edit, meanwhile
	b.press("Save")
	b.sees("Changed in leap: zone.", "-02-28 23:00:00 UTC", "Priority 7", "zone: not set → Asia/Tokyo")
	b.press("Delete…")
	b.press("Delete")
	b.sees("leap is deleted.", "Add a schedule…")
	b.open(v, "/queues/q", "Waiting 0 Delayed 0 Running 0 Retrying 0 Broken 0 Done 1")
	testkit.Equal(h, "what ran", h.Read("ran"), `{"n":12345678901234567891}`)

	b.press("Log out")
	b.write("ben-0123456789abc\r")
	b.sees("ben (observer)")
	for address, title := range map[string]string{"/schedules": "Last job", "/schedules/yearly": "Missed ticks", "/queues/q": "Lock group"} {
		b.open(v, address, title)
		b.lacks("…", "Resume", "Release")
	}
}

func TestAQueuesHoldSettingsAndJobsInTheConsole(t *testing.T) {
	h, v, b := servedToTeams(t)
	v.call(http.MethodPut, "/queues/typo", `{"handler": "qq", "partitions": 1}`)
	b.logIn(v.url+"/#/queues/q", "t")
	b.press("Hold…")
	b.write("<b>migration</b>\r")
	b.sees("q is held.", "Held by admin", ": <b>migration</b>")

	b.press("Add a job…")
	b.fill("args", `{"first": 1}`, "label", "draft")
	b.pressTwice("Add")
	b.sees("was there already", "Waiting 0 Delayed 1")
	for _, args := range []string{`{"old": 1}`, `{"note": "<b>new</b>"}`} {
		b.press("Add a job…")
		b.fill("args", args, "id", "report")
		b.reach("replace")
		b.do(chromedp.KeyEvent(" "))
		b.press("Add")
		b.sees("Added job report, in place of any", strings.ReplaceAll(args, ": ", ":"), "Delayed 2")
	}
	b.press("Add a job…")
	b.fill("id", "again", "when", "1h", "schedule", "daily-at-8")
	b.press("Add")
	b.sees("again repeats daily-at-8")

	b.press("Edit settings…")
	b.fill("threads", "0", "max", "2h", "rate_per_key", "100/s")
	b.press("Save")
	b.sees("from 1 to 100000")
	b.fill("threads", "1")
	b.pressTwice("Save")
	b.sees("q now has: threads a worker 1, longest backoff 2h, throttle a key 100/s.",
		"3 attempts, 1s to 2h", "Throttle a key 100/s", "Lock group accounts")
	b.press("Edit settings…")
	b.fill("threads", "")
	b.press("Save")
	b.sees("q now has: threads a worker 10.")
	b.press("Release")
	b.sees("q is released.", "Done 2")
	if ran := h.Read("ran"); strings.Contains(ran, "old") || strings.Count(ran, "first") != 1 {
		t.Errorf("these ran: %s", ran)
	}
	b.press("report")
	b.sees("Replaces any earlier job", `Result { "note": "<b>new</b>" }`)
	b.open(v, "/queues/q/jobs/again", "Repeats daily-at-8")
	b.press("q")
	b.press("History")
	b.sees("admin Released the queue", "threads: 1 → not set", "rate_per_key: not set → 100/s", "Held the queue <b>migration</b>")

	b.press("Queues")
	b.sees("No handler")
	b.press("typo")
	b.sees(`has the handler "qq"`)
	b.press("Edit settings…")
	b.write("q\r")
	b.sees("typo now has: handler q.", "typo Running")
}

func TestTheConsoleShowsAFailingOutboxAndLog(t *testing.T) {
	h := embedded(t)
	b := h.browser()
	h.Write("taken", "a file, where the log needs a folder")
	h.Write(queueFile, `
outbox: postgres://weir@127.0.0.1:1/shop
queues:
  q: {partitions: 1, handler: {exec: ['true']}, logs: {success: taken/done.log}}`)
	v := h.serve()
	b.logIn(v.url+"/#/queues/q", "t")
	b.press("Add a job…")
	b.press("Add")
	for _, address := range []string{"/queues/q", "/queues"} {
		b.open(v, address, "Jobs for q cannot be taken in: ", "refused", "The success log of q has 1 line waiting: ", "not a directory")
	}
}
