package httpapi_test

import (
	"errors"
	"io"
	"net/http"
	"net/url"
	"testing"

	"example.com/weir/workflow"
)

// logIn returns the server as a browser with a new login sees it.
func (s *server) logIn(token string) *server {
	b := s.browser()
	b.expect("/", url.Values{"token": {token}}, "200 app.js")
	address, _ := url.Parse(s.url)
	in := s.as("")
	in.header = http.Header{"Cookie": {b.client.Jar.Cookies(address)[0].String()}}
	return in
}

// at takes a login to another node, as a load balancer does. A cookie's name follows the host, so it is renamed.
func (s *server) at(other *server) *server {
	cookies, err := http.ParseCookie(s.header.Get("Cookie"))
	s.Must(err)
	there := other.logIn(admin)
	names, err := http.ParseCookie(there.header.Get("Cookie"))
	s.Must(err)
	there.header.Set("Cookie", names[0].Name+"="+cookies[0].Value)
	return there
}

// awaitEnd fails at the client's timeout if the server does not hang up.
func (s *server) awaitEnd(trace *http.Response) {
	s.Helper()
	_, err := io.ReadAll(trace.Body)
	if trace.StatusCode != http.StatusOK || (err != nil && !errors.Is(err, io.ErrUnexpectedEOF)) {
		s.Fatalf("the trace has status %d, and ended with %v", trace.StatusCode, err)
	}
}

func TestALogoutEndsTheCookieAndItsTracesForGood(t *testing.T) {
	t.Parallel()
	folder := newFolder(t)
	s := folder.serve(workflow.Options{})
	ended := s.logIn(watcher)
	kept := s.logIn(watcher)
	trace := ended.open("GET /events")
	defer func() { _ = trace.Body.Close() }()
	ended.call("POST /logout", "401")
	ended.call("GET /me", "401 .*login has ended")
	ended.call("GET /", "(?s)401 .*Log in to Weir")
	s.awaitEnd(trace)
	kept.call("GET /me", "200")

	s.stop()
	s = folder.serve(workflow.Options{})
	kept.at(s).await("GET /me", "200")
	ended.at(s).call("GET /me", "401")
}

func TestANewLoginEndsTheOneThatItReplaces(t *testing.T) {
	old := served(t).logIn(watcher)
	old.statusOf("GET /login?token=" + admin)
	old.call("GET /me", "401")
}

func TestALogoutHoldsOnEveryNode(t *testing.T) {
	o := onKafka(t)
	t.Parallel()
	folder := newFolder(t)
	first := folder.serve(o)
	second := folder.node(workflow.WorkOn, o, "w.yaml")
	here := first.logIn(watcher)
	there := here.at(second)
	there.await("GET /queues/q", "200")
	trace := there.open("GET /events") // which is passed on to the first node
	defer func() { _ = trace.Body.Close() }()
	here.call("POST /logout", "401")
	there.call("GET /me", "401")
	first.awaitEnd(trace)
}
