package e2e

import (
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"regexp"
	"strings"

	"example.com/weir/internal/testkit"

	"example.com/weir/internal/testkit/rig"
)

// pod stands in for a container: the real program, with a loopback address for
// the pod's, and folders for its volumes.
type pod struct {
	*rig.Process
	harness *harness
	ip      string
}

func (h *harness) newPod() *pod {
	p := &pod{harness: h, ip: fmt.Sprintf("127.%d.%d.%d", 1+rand.IntN(250), rand.IntN(250), 1+rand.IntN(250))}
	listener, err := net.Listen("tcp", p.ip+":0")
	if err != nil {
		testkit.Missing(h, "needs many loopback addresses, as Linux has: "+err.Error())
	}
	h.Must(listener.Close())
	return p
}

// variableUse is how Kubernetes writes a variable in an argument.
var variableUse = regexp.MustCompile(`\$\(\w+\)`)

// run starts the image's entry point. Mounts are pairs of a path in the container and one here.
func (p *pod) run(args []string, env map[string]string, mounts ...string) *pod {
	local := strings.NewReplacer(append(mounts, "0.0.0.0", p.ip)...)
	own := *p.harness.Harness
	own.Env = nil
	for name, value := range env {
		own.Env = append(own.Env, name+"="+local.Replace(value))
	}
	expand := func(use string) string { return env[strings.Trim(use, "$()")] }
	var words []string
	for _, arg := range args {
		words = append(words, local.Replace(variableUse.ReplaceAllStringFunc(arg, expand)))
	}
	p.Process = own.Start("weir", words...)
	return p
}

// get waits for a 200, and returns its body.
func (p *pod) get(port int, path, token string) (body string) {
	h := p.harness
	h.Helper()
	request := testkit.Request{URL: fmt.Sprintf("http://%s:%d%s", p.ip, port, path), Token: token}
	h.Until(func() (err error) {
		h.Assert(p.Running(), "the pod has ended")
		body, err = request.Expect(h.Context(), http.StatusOK)
		return err
	})
	return body
}
