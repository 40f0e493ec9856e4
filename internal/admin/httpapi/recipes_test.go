package httpapi_test

import (
	"strings"
	"testing"

	"example.com/weir/internal/testkit"
	"example.com/weir/workflow"
)

func TestTheRecipeForTokensAndSingleSignOn(t *testing.T) {
	t.Setenv("ANA_TOKEN", admin)
	t.Setenv("SHOP_TOKEN", enqueuer)
	t.Setenv("OIDC_SECRET", "s3cret")
	s := newFolder(t)
	p := startProvider(s)
	s.Deliver("access.yaml", testkit.Recipe(t, "docs/guide/secure.md#give-out-tokens",
		"https://login.example.com", p.url, "https://weir.example.com", "http://127.0.0.1"))
	s = s.serve(workflow.Options{})
	p.console = s.url

	s.call("GET /me", `200 .*"name":"ana","role":"admin"`)
	s.as(enqueuer).call("POST /queues/q/jobs "+`{"args": {"card": 1}}`, "201")
	s.as(enqueuer).call("GET /workflows/w", "403")
	for group, me := range map[string]string{"billing-ops": `200 "role":"admin"`, "support": `200 "role":"observer"`} {
		b := s.browser()
		p.claims = map[string]any{"groups": []string{group}}
		b.expect("/login/oidc", nil, "200")
		b.expect("/api/v1/me", nil, me)
	}
	if scope := p.asked.Get("scope"); !strings.Contains(scope, "groups") {
		t.Errorf("the scopes asked for are %q", scope)
	}
}

func TestTheRecipesForSensitiveFields(t *testing.T) {
	t.Parallel()
	s := newFolder(t)
	s.Deliver("w.yaml", testkit.Recipe(t, "docs/guide/secure.md#hide-sensitive-fields")+`  from: in/*.csv
  settle: 0s
name: w
partition: {max_scale_factor: 1}
steps:
  - aggregate: {by: [msisdn], close: {timeout: 1h}, values: {calls: count()}}
forward: {to: out}`)
	s.Deliver("queues.yaml", testkit.Recipe(t, "docs/guide/secure.md#hide-sensitive-fields/2")+"  standard: {partitions: 1}\nhandlers: {charge: {exec: ['true']}}")
	s.Deliver("in/a.csv", "msisdn\n"+card+"\n")
	s = s.serve(workflow.Options{})
	s.add("charges", `{"id": "a", "delay": "1h", "args": {"card": "`+card+`", "payer": {"email": "`+card+`@example.com"}, "sum": 12}}`)
	s.expectHidden(watcher, "GET /workflows/w/sessions", "GET /queues/charges/jobs/a")
	s.as(watcher).call("GET /queues/charges/jobs/a", `200 .*"sum":12`)
}
