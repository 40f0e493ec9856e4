package httpapi_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"example.com/weir/internal/admin/httpapi"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/testkit"
	"example.com/weir/workflow"
)

const teamAdmin, teamWatcher, teamEnqueuer = "team-admin-0123456789", "team-observer-0123456789", "team-enqueue-0123456789"

// newTeams returns a folder in which a team has the queues q and q2 and the workflow w.
// All that is not theirs has "payroll" in its name.
func newTeams(t *testing.T) *server {
	s := newFolder(t)
	s.Deliver("payroll.yaml", "{name: payroll, collect: {from: pay/*.csv}, forward: {to: paid}, partition: {max_scale_factor: 1}}")
	s.Mkdir("pay")
	s.Deliver("queues.yaml", nodeFiles["queues.yaml"]+`
  q2: {virtual: true, partitions: 1}
  payroll: {handler: {exec: ['true']}, partitions: 1}
schedules:
  payroll-run: {cron: '@yearly', queue: payroll}`)
	const limit = ", queues: [q, q2, made, payrol], workflows: [w]}"
	s.Deliver("access.yaml", nodeFiles["access.yaml"]+
		"\n  mia: {role: admin, secret: "+teamAdmin+limit+
		"\n  noa: {role: observer, secret: "+teamWatcher+limit+
		"\n  app: {role: enqueue, secret: "+teamEnqueuer+limit)
	return s
}

func servedToTeams(t *testing.T) *server {
	t.Parallel()
	s := newTeams(t).node(workflow.Serve, workflow.Options{}, "w.yaml", "payroll.yaml", "queues.yaml")
	s.await("GET /workflows", `200 (.*"state":"idle"){2}`)
	return s
}

func TestEveryRouteKeepsALimitedRoleToItsOwn(t *testing.T) {
	s := servedToTeams(t)
	s.add("payroll", `{"id": "a", "delay": "1h"}`)
	// These have no queue or workflow in their path, and have been made to keep to the caller's.
	forAll := []string{"GET /me", "GET /openapi.json", "GET /nothing"}
	sifted := []string{
		"GET /queues", "GET /workflows", "GET /nodes", "GET /events", "GET /metrics", "GET /assets/app.js",
	}
	api, others := httpapi.Patterns()
	for i, pattern := range slices.Concat(api, others) {
		own := everyRoute()[i]
		foreign := strings.NewReplacer("/queues/q", "/queues/payroll", "/workflows/w", "/workflows/payroll").Replace(own)
		inPath := strings.Contains(pattern, "{queue}") || strings.Contains(pattern, "{workflow}")
		isOpen := (inPath && own != "PUT /queues/q") || slices.Contains(sifted, own) || slices.Contains(forAll, own) ||
			strings.Contains(pattern, "/schedules")
		for token, allowed := range map[string]bool{
			teamAdmin:    isOpen,
			teamWatcher:  isOpen && strings.HasPrefix(own, "GET "),
			teamEnqueuer: slices.Contains(forAll, own) || own == "POST /queues/q/jobs" || own == "POST /workflows/w/records",
		} {
			caller := s.as(token)
			if got := caller.statusOf(own); (got == http.StatusForbidden) == allowed || got >= 500 {
				t.Errorf("%s with %s: status %d, and allowed is %t", own, token, got, allowed)
			}
			if inPath {
				refusal := caller.call(foreign, "403 .*")
				unknown := caller.call(strings.ReplaceAll(foreign, "payroll", "nothing"), "403 .*")
				testkit.Equal(t, "the refusal of "+foreign, strings.ReplaceAll(refusal, "payroll", "nothing"), unknown)
			}
			if strings.HasPrefix(own, "GET ") && own != "GET /events" {
				if body := caller.call(own, "(?s).*"); strings.Contains(body, "payroll") {
					t.Errorf("%s shows %s %s", own, token, body)
				}
			}
		}
	}
	s.call("GET /queues/payroll", `200 .*"state":"Running","topic".*"delayed":1,`)
}

func TestALimitedRoleSeesItsOwn(t *testing.T) {
	s := servedToTeams(t)
	mia, noa := s.as(teamAdmin), s.as(teamWatcher)
	mia.call("GET /me", `200 {"name":"mia","role":"","queues":{"made":"admin",.*"workflows":{"w":"admin"}`)
	noa.call("GET /queues", `200 {"queues":\[{"name":"q",.*{"name":"q2",`)
	noa.call("GET /workflows", `200 {"workflows":\[{"workflow":"w",`)
	noa.await("GET /nodes", `200 .*"workflows":\[{"name":"w",.*"queues":\["q","q2"\]`)
	s.await("GET /metrics", `(?s)200 .*queue="payroll".*`)
	noa.await("GET /metrics", `(?s)200 # HELP weir_\w+ [^\n]+\n# TYPE [^\n]+\nweir_\w+{.*workflow="w".*queue="q"`)
	for line := range strings.Lines(noa.call("GET /metrics", "(?s)200 (.*)")) {
		if !strings.HasPrefix(line, "#") && !strings.Contains(line, `queue="q`) && !strings.Contains(line, `workflow="w"`) {
			t.Errorf("the metrics have %s", line)
		}
	}
	s.call("GET /queues/payrol", `404 .*payroll`)
	for _, request := range []string{"GET /queues/payrol", "GET /events?queue=payrol", "POST /queues/payrol/jobs {}"} {
		mia.call(request, `404 {"error":"there is no queue \\"payrol\\""}`)
	}

	noa.call("GET /events?queue=payroll", "403")
	trace := noa.open("GET /events")
	defer func() { s.Must(trace.Body.Close()) }()
	s.add("payroll", `{"id": "theirs"}`)
	s.awaitState("payroll", "theirs", "done")
	mia.add("q", `{"id": "ours", "args": {"card": "`+card+`"}}`)
	var first machine.Event
	s.Must(json.NewDecoder(trace.Body).Decode(&first))
	testkit.Equal(t, "the first event's job", first.ID, "ours")
	mia.call("GET /queues/q/jobs/ours", "200 .*"+card)
	s.expectHidden(teamWatcher, "GET /queues/q/jobs/ours")
}

func TestALimitedRoleCannotReachOutThroughItsOwn(t *testing.T) {
	s := servedToTeams(t)
	mia := s.as(teamAdmin)
	mia.add("q2", `{"id": "a", "args": {"card": 1}}`)
	for _, to := range []string{"payroll", "standard", "nothing"} {
		mia.call(`POST /queues/q2/jobs/a/move {"to": "`+to+`"}`, `403 .*admin in queue \\"`+to)
		mia.call(`POST /queues/q2/jobs/move?all=true {"to": "`+to+`"}`, "403")
	}
	mia.call(`POST /queues/q2/jobs/a/move {"to": "q"}`, `200 {"changed":1}`)
	mia.call(`POST /queues/q2/jobs [{}, {"loader": "salaries"}]`, "403 .*loader")

	mia.call(`PUT /queues/made {"handler": "payroll"}`, "403")
	s.call(`PUT /queues/made {"handler": "mail", "partitions": 1}`, "200")
	mia.call(`POST /queues/made/jobs {"handler": "payroll"}`, "400 .*its own handler")
	for _, change := range []string{
		`{"handler": "payroll"}`, `{"threads": 2, "identities": ["root"]}`, `{"lock_group": "g"}`, `{"sensitive": null}`,
		"{rate: &threads handler, *threads : payroll}", "<<: {handler: payroll}",
	} {
		mia.call("PATCH /queues/made "+change, "403 .*is not one of backoff")
	}
	mia.call(`PATCH /queues/made {"threads": 2}`, "200")
	s.call("GET /queues/made", `200 .*"handler":"mail","threads":2,`)
}

func TestAScheduleBelongsToItsQueueBeforeAndAfterAnEdit(t *testing.T) {
	s := servedToTeams(t)
	mia := s.as(teamAdmin)
	s.call(`PUT /schedules/theirs {"cron": "@yearly", "queue": "payroll"}`, "200")
	for _, name := range []string{"theirs", "payroll-run", "nothing"} {
		for _, request := range []string{"GET %s", "DELETE %s", "POST %s/run", "POST %s/pause", "POST %s/resume"} {
			mia.call(fmt.Sprintf(request, "/schedules/"+name), "404 .*there is no schedule")
		}
	}
	const yearly = `{"cron": "@yearly", "queue": "q2"}`
	for _, request := range []string{
		"PUT /schedules/theirs " + yearly, `PATCH /schedules/theirs {"queue": "q2"}`,
		`PUT /schedules/new {"cron": "@yearly", "queue": "payroll"}`, `PUT /schedules/new {"cron": "@yearly", "handler": "payroll"}`,
	} {
		if refusal := mia.call(request, "403 .*"); strings.Contains(refusal, "payroll") {
			t.Errorf("%s: %s", request, refusal)
		}
	}
	mia.call("PUT /schedules/payroll-run "+yearly, "403 .*choose another name")

	mia.call("PUT /schedules/ours {args: &to payroll, label: &to q2, queue: *to, cron: '@yearly'}", "200")
	for _, change := range []string{
		`{"queue": "payroll"}`, `{"queue": "q2", "queue": "payroll"}`, `{"queue": null, "handler": "payroll"}`, `{"label": "x"}`,
	} {
		mia.call("PATCH /schedules/ours "+change, "403")
	}
	mia.call("PUT /schedules/ours "+yearly, "200")
	mia.call(`PATCH /schedules/ours {"label": "${PATH}"}`, "200")
	mia.call("GET /schedules/ours", `200 .*"label":"\${PATH}"`)
	mia.call(`PATCH /schedules/ours {"queue": "q", "args": {"card": "`+card+`"}}`, "200")
	mia.call("POST /schedules/ours/pause", "200")
	mia.call("GET /schedules", `200 {"schedules":\[{"name":"ours",[^\]]*`+card)
	s.expectHidden(teamWatcher, "GET /schedules", "GET /schedules/ours", "GET /queues/q/changes")
	mia.call(`PATCH /schedules/ours {"queue": "q2"}`, "200")
	mia.call("POST /schedules/ours/run", "20[01]")
	s.expectHidden(teamWatcher, "GET /schedules", "GET /schedules/ours", "GET /queues/q2/jobs")
	mia.call("DELETE /schedules/ours", "200")
	if history := s.as(teamWatcher).call("GET /queues/q2/changes", "200 .*delete"); strings.Contains(history, card) {
		t.Errorf("the history shows %s", history)
	}
	s.call("GET /schedules/theirs", `200 .*"queue":"payroll"`)
}

func TestALimitTravelsBetweenNodes(t *testing.T) {
	o := onKafka(t)
	t.Parallel()
	s := newTeams(t)
	s.node(workflow.Serve, o, "w.yaml", "queues.yaml")
	other := s.node(workflow.WorkOn, o, "payroll.yaml")
	mia := other.as(teamAdmin)
	mia.await(`POST /queues/q/jobs {"id": "a", "args": {"card": "`+card+`"}}`, "20[01]")
	mia.await("GET /queues/q/jobs/a", "200 .*"+card)
	other.expectHidden(teamWatcher, "GET /queues/q/jobs/a")
	mia.call(`POST /queues/q/jobs/a/move {"to": "payroll"}`, "403")
	mia.call("GET /events?queue=payroll", "403")
	mia.call(`PUT /schedules/s {"cron": "@yearly", "queue": "payroll"}`, "403")
	mia.call("POST /schedules/payroll-run/run", "404")
	for request, own := range map[string]string{"/queues": `"name":"q2"`, "/workflows": `"workflow":"w"`, "/nodes": `"q2"`} {
		other.await("GET "+request, "200 .*payroll")
		if body := mia.await("GET "+request, "200 .*"+own+".*"); strings.Contains(body, "payroll") {
			t.Errorf("%s shows %s", request, body)
		}
	}
}

func TestALimitedRoleCannotTakeTheNameOfAScheduleInAnotherNodesFile(t *testing.T) {
	o := onKafka(t)
	t.Parallel()
	s := newTeams(t)
	s.Deliver("own.yaml", "queues: {standard: {partitions: 1}, made: {virtual: true, partitions: 1}}")
	s.node(workflow.WorkOn, o, "queues.yaml")
	own := s.node(workflow.WorkOn, o, "own.yaml")
	own.await("GET /schedules", "200 .*payroll-run")
	own.as(teamAdmin).call(`PUT /schedules/payroll-run {"cron": "@yearly", "queue": "made"}`, "403 .*choose another name")
}

func TestTheRecipeForATeamsOwnQueues(t *testing.T) {
	t.Setenv("SHOP_TOKEN", enqueuer)
	t.Setenv("OIDC_SECRET", "s3cret")
	s := newFolder(t)
	p := startProvider(s)
	recipe := testkit.Recipe(t, "docs/guide/secure.md#give-a-team-its-own-queues",
		"https://login.example.com", p.url, "https://weir.example.com", "http://127.0.0.1")
	s.Deliver("access.yaml", recipe)
	s.Deliver("queues.yaml", nodeFiles["queues.yaml"]+"\n  mail: {virtual: true, partitions: 1, sensitive: [card]}"+
		"\nschedules: {hourly: {cron: '@hourly', queue: q, args: {card: 1}}}")
	n := s.node(workflow.Serve, workflow.Options{}, "w.yaml", "queues.yaml")
	p.console = n.url
	n.as(enqueuer).await(`POST /queues/mail/jobs {"id": "a", "args": {"card": "`+card+`"}}`, "20[01]")
	n.as(enqueuer).call("POST /queues/q/jobs {}", "403")

	logIn := func(groups ...string) browser {
		b := n.browser()
		p.claims = map[string]any{"groups": groups}
		b.expect("/login/oidc", nil, "200 app.js")
		return b
	}
	team, both, support := logIn("mail-team"), logIn("mail-team", "support"), logIn("support")
	for _, b := range []browser{team, both} {
		b.expect("/api/v1/queues/mail/pause", url.Values{}, "200")
		b.expect("/api/v1/queues/mail/jobs/a", nil, "200 "+card)
		b.expect("/api/v1/queues/q/pause", url.Values{}, "403")
	}
	team.expect("/api/v1/queues/q", nil, "403")
	both.expect("/api/v1/schedules/hourly", nil, "200")
	both.expect("/api/v1/schedules/hourly/pause", url.Values{}, "403")
	both.expect("/api/v1/schedules/hourly/run", url.Values{}, "403")
	both.expect("/api/v1/queues/q", nil, "200")
	support.expect("/api/v1/queues/mail/jobs/a", nil, "200 [hidden]")
	support.expect("/api/v1/queues/mail/pause", url.Values{}, "403")

	// A login does not outlast the grant that it came by.
	address, _ := url.Parse(n.url)
	cookie := team.client.Jar.Cookies(address)[0].String()
	n.stop()
	for rules, want := range map[string]int{recipe: 200, strings.Replace(recipe, "mail-team", "post-team", 1): 401} {
		s.Deliver("access.yaml", rules)
		n = s.node(workflow.Serve, workflow.Options{}, "w.yaml")
		r, err := http.NewRequestWithContext(t.Context(), http.MethodGet, n.url+"/api/v1/me", nil)
		s.Must(err)
		r.Host, r.Header = address.Host, http.Header{"Cookie": {cookie}}
		s.Until(func() error {
			response, err := http.DefaultClient.Do(r)
			s.Must(err)
			s.Must(response.Body.Close())
			return testkit.Expect(response.StatusCode == want, "status %d, want %d", response.StatusCode, want)
		})
		n.stop()
	}
}

func TestALoginByALimitedTokenIsLimited(t *testing.T) {
	b := servedToTeams(t).browser()
	b.expect("/", url.Values{"token": {teamEnqueuer}}, "401 can only add")
	b.expect("/", url.Values{"token": {teamAdmin}}, "200 app.js")
	b.expect("/api/v1/queues/q/pause", url.Values{}, "200")
	b.expect("/api/v1/queues/payroll/pause", url.Values{}, "403")
}

func TestALimitedRoleCannotChooseWhatALoaderReads(t *testing.T) {
	s := servedToTeams(t)
	mia := s.as(teamAdmin)
	s.add("q2", `{"id": "loaded", "loader": "salaries", "args": {"of": "mia"}, "delay": "1h"}`)
	s.add("q2", `{"id": "plain", "delay": "1h"}`)
	mia.call(`PATCH /queues/q2/jobs/loaded {"args": {"of": "noa"}}`, "403 .*loader")
	mia.call(`PATCH /queues/q2/jobs/loaded {"priority": 1}`, "200")
	mia.call(`PATCH /queues/q2/jobs/plain {"args": {"of": "noa"}}`, "200")
	s.call(`PATCH /queues/q2/jobs/loaded {"args": {"of": "noa"}}`, "200")
}
