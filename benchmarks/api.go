package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/jobs/service"
)

const apiToken = "benchmark"

// api is the address of a server that has apiToken.
type api string

// freeAPI returns the last of the benchmark's ports.
func freeAPI() api { return api(fmt.Sprint("127.0.0.1:", commands.Port+39)) }

func (a api) flags() []string { return []string{"--listen", string(a), "--admin-token", apiToken} }

func (a api) call(ctx context.Context, method, path string, body, into any) error {
	text, err := json.Marshal(body)
	if err != nil {
		return err
	}
	url := "http://" + string(a) + "/api/v1/queues/" + path
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(text))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+apiToken)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if text, err = io.ReadAll(response.Body); err == nil && response.StatusCode/100 != 2 {
		return fmt.Errorf("%s %s: %s: %s", method, path, response.Status, text)
	}
	if err != nil || into == nil {
		return err
	}
	return json.Unmarshal(text, into)
}

// count returns the counts of the queue q.
func (a api) count(ctx context.Context) (machine.Counts, error) {
	var status service.Status
	err := a.call(ctx, http.MethodGet, "q", nil, &status)
	if status.Missing != "" {
		err = fmt.Errorf("%w: %s", errs.ErrUnavailable, status.Missing)
	}
	return status.Counts, err
}

// serveHandler serves a job handler on loopback until ctx ends, and returns its URL.
func serveHandler(ctx context.Context, handler http.Handler) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() { _ = server.Serve(listener) }() // ends with Close
	return "http://" + listener.Addr().String(), nil
}
