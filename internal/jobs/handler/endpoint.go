package handler

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"example.com/weir/internal/jobs/machine"
	"example.com/weir/profiles"
)

// endpoint is a handler that posts to a URL.
type endpoint struct {
	*profiles.Handler
	client *http.Client
}

func newEndpoint(h *profiles.Handler) endpoint {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = transport.MaxIdleConns
	// A redirect would send the job to a URL that is not in the queue file.
	refuseRedirect := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return endpoint{h, &http.Client{Transport: transport, CheckRedirect: refuseRedirect}}
}

// run posts the job's arguments, and turns the response's status and headers into an outcome.
func (e endpoint) run(ctx context.Context, job *machine.Job) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, string(e.URL), bytes.NewReader(job.Args))
	if err != nil {
		return errors.Unwrap(err) // without the URL
	}
	e.setHeaders(request.Header, job)
	response, err := e.client.Do(request)
	if err != nil {
		return errors.Unwrap(err)
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, resultBytes+1)) // the status is what counts
	_ = response.Body.Close()
	reason := fmt.Sprintf("HTTP %d: %s", response.StatusCode, bytes.TrimSpace(body[:min(len(body), tailBytes)]))
	ending := &Ending{
		Outcome: machine.Failed,
		After:   retryAfter(response.Header.Get("Retry-After")),
		Err:     errors.New(strings.TrimSuffix(reason, ": ")),
	}
	switch outcome := strings.ToLower(response.Header.Get("Weir-Outcome")); {
	case outcome == "snooze" && ending.After > 0:
		ending.Outcome = machine.Snoozed
	case outcome == "snooze":
		ending.Err = errors.New("the endpoint snoozed the job with no Retry-After")
	case outcome == "broken":
		ending.Outcome = machine.Fatal
	case response.StatusCode/100 == 2:
		job.Result = AsResult(body)
		return nil
	}
	return ending
}

// setHeaders describes the job to the endpoint. The signature covers these headers, in this order, and
// then the arguments, so that none can be changed on the way.
func (e endpoint) setHeaders(header http.Header, job *machine.Job) {
	signature := hmac.New(sha256.New, []byte(e.Secret))
	set := func(name, value string) {
		escaped := url.PathEscape(value)
		header.Set(name, escaped)
		fmt.Fprintln(signature, escaped)
	}
	set("Weir-Timestamp", fmt.Sprint(time.Now().Unix()))
	set("Weir-Queue", job.Queue)
	set("Weir-Job-Id", job.ID)
	set("Weir-Attempt", fmt.Sprint(job.Attempts))
	set("Weir-Key", job.Key)
	set("Weir-Label", job.Label)
	set("Weir-Identity", job.Identity())
	set("Weir-Enqueued-By", job.By)
	header.Set("Content-Type", "application/json")
	if e.Secret != "" {
		signature.Write(job.Args)
		header.Set("Weir-Signature", fmt.Sprintf("sha256=%x", signature.Sum(nil)))
	}
}

// retryAfter reads a Retry-After header, which is seconds or a date. It returns 0 for anything else.
func retryAfter(text string) time.Duration {
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(text); err == nil {
		return time.Until(at)
	}
	return 0
}
