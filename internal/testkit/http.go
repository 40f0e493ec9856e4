package testkit

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
)

// Request is a call to a server that the test has started. Only URL is required.
type Request struct {
	Method, URL       string
	Token             string
	ContentType, Body string
}

// direct uses no proxy, and keeps no connection to a server that may be killed.
var direct = &http.Transport{DisableKeepAlives: true}

// Do makes the call, and returns the status and the body of the answer.
func (r Request) Do(ctx context.Context) (status int, body string, _ error) {
	request, err := http.NewRequestWithContext(ctx, r.Method, r.URL, strings.NewReader(r.Body))
	if err != nil {
		return 0, "", err
	}
	if r.Token != "" {
		request.Header.Set("Authorization", "Bearer "+r.Token)
	}
	if r.ContentType != "" {
		request.Header.Set("Content-Type", r.ContentType)
	}
	response, err := direct.RoundTrip(request)
	if err != nil {
		return 0, "", err
	}
	text, err := io.ReadAll(response.Body)
	return response.StatusCode, string(text), errors.Join(err, response.Body.Close())
}

// Expect makes the call, and returns the body. Any other status than the one wanted is an error.
func (r Request) Expect(ctx context.Context, want int) (string, error) {
	status, body, err := r.Do(ctx)
	if err != nil {
		return "", err
	}
	return body, Expect(status == want, "%s: got status %d, want %d: %s", r.URL, status, want, body)
}
