package profiles

import (
	"net/url"
	"strings"

	"example.com/weir/internal/base/secret"
)

// Handler is a command, an HTTP endpoint or a queue on SQS.
type Handler struct {
	Exec   []string
	Dir    string
	Env    map[string]secret.Text // further variables for Exec
	URL    secret.Text            // may hold a password or a token
	Secret secret.Text
	SQS    *SQS
}

func (n node) defineHandler(name string, all *Queues) {
	h := &Handler{Dir: n.dir}
	known := keys{
		"exec": func(n node) {
			h.Exec = each(n, node.rawText)
			if len(h.Exec) == 0 || h.Exec[0] == "" || (n.isText() && strings.Contains(h.Exec[0], " ")) {
				n.failf("no shell is used, so list the program and each argument, such as [./send-mail, --html]")
			}
		},
		"env": func(n node) { h.Env = n.variables() },
		"http": func(n node) {
			u, err := url.Parse(n.text())
			if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" {
				n.failf("expected a URL that starts with http:// or https://")
			}
			h.URL = secret.Text(n.text())
		},
		"secret": func(n node) { h.Secret = secret.Text(n.text()) },
	}
	h.SQS = n.sqsAt(known, "sqs", "connection")
	n.read(known)
	kinds := 0
	for _, given := range []bool{h.Exec != nil, h.URL != "", h.SQS != nil} {
		if given {
			kinds++
		}
	}
	if len(n.errors) == 0 && (kinds != 1 || (h.URL == "" && h.Secret != "")) {
		n.failf("give either exec, or http and its secret, or sqs and its connection")
	}
	if h.Env != nil && h.Exec == nil {
		n.failf("env is for exec; no other handler has an environment")
	}
	if all.Handlers[name] != nil {
		n.failf("there is already a handler named %s", name)
	}
	all.Handlers[name] = h
}

func (n node) variables() map[string]secret.Text {
	variables := map[string]secret.Text{}
	n.pairs(func(name string, n node) {
		if strings.ContainsAny(name, "=\x00") {
			n.failf("%q is not the name of a variable; write NAME: value", name)
		}
		variables[name] = secret.Text(n.rawText())
	})
	return variables
}
