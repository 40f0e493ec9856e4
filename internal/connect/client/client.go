// Package client connects to the servers that sources and destinations name.
//
// No call waits longer than the settings' timeout on a silent server. An SSH
// server's key is always checked. An error names the cause and the setting to
// look at, and never holds a secret.
package client

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"
)

// dial returns a connection that fails once nothing has moved on it for the timeout.
func dial(ctx context.Context, network, address string, timeout time.Duration) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: timeout}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return deadlineConn{conn, timeout}, nil
}

type deadlineConn struct {
	net.Conn
	timeout time.Duration
}

func (c deadlineConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.timeout)) // fails only if Read does
	return c.Conn.Read(p)
}

func (c deadlineConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.timeout)) // fails only if Write does
	return c.Conn.Write(p)
}

func timedOut(err error) bool {
	var network net.Error
	return errors.As(err, &network) && network.Timeout()
}

// readFile leaves the path out of its error, in case a key was given in its place.
func readFile(setting, path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be read: %w", setting, errors.Unwrap(err))
	}
	return data, nil
}
