package httpapi

import (
	"cmp"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
)

// ownerLabel finds the queue or workflow that a line of metrics is about. Quotes within a value are escaped.
var ownerLabel = regexp.MustCompile(`[{,](queue|workflow)="([^"]*)"`)

// metrics gives a limited caller only the series of their queues and workflows.
func (c Config) metrics(r *request) (any, error) {
	all := cmp.Or(c.Metrics, http.NotFoundHandler())
	if !r.isLimited() {
		all.ServeHTTP(r.w, r.Request)
		return nil, nil
	}
	plain := r.Clone(r.Context())
	plain.Header = http.Header{} // which asks for uncompressed text
	whole := httptest.NewRecorder()
	all.ServeHTTP(whole, plain)
	r.w.Header().Set("Content-Type", whole.Header().Get("Content-Type"))
	r.w.WriteHeader(whole.Code)
	_, _ = io.WriteString(r.w, r.ownSeries(whole.Body.String())) // the caller has gone
	return nil, nil
}

// ownSeries filters metrics in Prometheus' text format, where each metric starts with a line of help.
func (r *request) ownSeries(text string) string {
	var own strings.Builder
	heading := ""
	for line := range strings.Lines(text) {
		switch {
		case strings.HasPrefix(line, "# HELP "):
			heading = line
		case strings.HasPrefix(line, "#"):
			heading += line
		case !r.hidesSeries(line):
			own.WriteString(heading + line)
			heading = ""
		}
	}
	return own.String()
}

func (r *request) hidesSeries(line string) bool {
	labels := ownerLabel.FindAllStringSubmatch(line, -1)
	for _, label := range labels {
		kind, name := label[1], label[2]
		if (kind == "queue" && r.hidesQueue(name)) || (kind == "workflow" && r.hidesWorkflow(name)) {
			return true
		}
	}
	return labels == nil
}
