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

type endpoint struct {
	*profiles.Handler
	client *http.Client
}

func newEndpoint(h *profiles.Handler) endpoint {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = transport.MaxIdleConns
	// A redirect would send the job to a URL that is not in the queue file.
	return endpoint{
		h, &http.Client{
			Transport:     transport,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
}

func (e endpoint) run(ctx context.Context, job *machine.Job) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, string(e.URL), bytes.NewReader(job.Args))
	if err != nil {
		return errors.Unwrap(err) // without the URL
	}
	e.describe(request.Header, job)
	response, err := e.client.Do(request)
	if err != nil {
		return errors.Unwrap(err)
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, tailBytes)) // the status is what counts
	_ = response.Body.Close()
	ending := &Ending{
		Outcome: machine.Failed,
		After:   retryAfter(response.Header.Get("Retry-After")),
		Err:     errors.New(strings.TrimSuffix(fmt.Sprintf("HTTP %d: %s", response.StatusCode, bytes.TrimSpace(body)), ": ")),
	}
	switch outcome := strings.ToLower(response.Header.Get("Weir-Outcome")); {
	case outcome == "snooze" && ending.After > 0:
		ending.Outcome = machine.Snoozed
	case outcome == "snooze":
		ending.Err = errors.New("the endpoint snoozed the job with no Retry-After")
	case outcome == "broken":
		ending.Outcome = machine.Fatal
	case response.StatusCode/100 == 2:
		return nil
	}
	return ending
}

// describe signs the headers too, so that none can be changed on the way.
func (e endpoint) describe(header http.Header, job *machine.Job) {
	signature := hmac.New(sha256.New, []byte(e.Secret))
	for _, h := range [][2]string{
		{"Timestamp", fmt.Sprint(time.Now().Unix())}, {"Queue", job.Queue}, {"Job-Id", job.ID},
		{"Attempt", fmt.Sprint(job.Attempts)},
		{"Key", job.Key}, {"Label", job.Label}, {"Identity", job.Identity()}, {"Enqueued-By", job.By},
	} {
		header.Set("Weir-"+h[0], url.PathEscape(h[1]))
		fmt.Fprintln(signature, url.PathEscape(h[1]))
	}
	header.Set("Content-Type", "application/json")
	if e.Secret != "" {
		signature.Write(job.Args)
		header.Set("Weir-Signature", fmt.Sprintf("sha256=%x", signature.Sum(nil)))
	}
}

func retryAfter(text string) time.Duration {
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(text); err == nil {
		return time.Until(at)
	}
	return 0
}
