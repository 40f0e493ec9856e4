package e2e

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"regexp"
	"strings"

	"example.com/weir/internal/testkit/rig"
)

// pod stands in for a container: the real program, with a loopback address for
// the pod's, and folders for its volumes.
type pod struct {
	*rig.Process
	site *site
	ip   string
}

func (s *site) newPod() *pod {
	p := &pod{site: s, ip: fmt.Sprintf("127.%d.%d.%d", 1+rand.IntN(250), rand.IntN(250), 1+rand.IntN(250))}
	listener, err := net.Listen("tcp", p.ip+":0")
	if err != nil {
		s.Skipf("needs many loopback addresses, as Linux has: %v", err)
	}
	s.must(listener.Close())
	return p
}

// run starts the image's entry point. Mounts are pairs of a path in the container and one here.
func (p *pod) run(args []string, env map[string]string, mounts ...string) *pod {
	local := strings.NewReplacer(append(mounts, "0.0.0.0", p.ip)...)
	own := *p.site
	own.env = nil
	for name, value := range env {
		own.env = append(own.env, name+"="+local.Replace(value))
	}
	var words []string
	for _, arg := range args {
		words = append(words, local.Replace(regexp.MustCompile(`\$\(\w+\)`).ReplaceAllStringFunc(arg, func(name string) string {
			return env[strings.Trim(name, "$()")]
		})))
	}
	p.Process = own.start("weir", words...)
	return p
}

// get waits for a 200, and returns its body.
func (p *pod) get(port int, path, token string) string {
	p.site.Helper()
	var body []byte
	p.site.until(func() error {
		if !p.Running() {
			p.site.Fatalf("the pod has ended:\n%s", p.Stderr.String())
		}
		request, err := http.NewRequestWithContext(p.site.Context(), http.MethodGet, fmt.Sprintf("http://%s:%d%s", p.ip, port, path), nil)
		p.site.must(err)
		if token != "" {
			request.Header.Set("Authorization", "Bearer "+token)
		}
		response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request) // with no proxy
		if err != nil {
			return err
		}
		defer func() { _ = response.Body.Close() }()
		body, err = io.ReadAll(response.Body)
		return expect(err == nil && response.StatusCode == http.StatusOK, "%s: %s %v", path, response.Status, err)
	})
	return string(body)
}
