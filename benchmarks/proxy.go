package main

import (
	"context"
	"fmt"
	"net"
	"sync/atomic"
	"time"
)

// proxy stands between one broker and its clients.
type proxy struct {
	address string
	line    atomic.Pointer[line]
	delay   atomic.Int64 // nanoseconds that each read is held for

	dropped, delayed atomic.Int64 // reads
}

// line is all connections between one cut and the next.
type line struct {
	ctx   context.Context
	cut   context.CancelFunc
	muted atomic.Bool // requests arrive, and replies are dropped
}

// startProxy forwards one loopback port to another until ctx ends.
func startProxy(ctx context.Context, port, brokerPort int) (*proxy, error) {
	p := &proxy{address: fmt.Sprint("127.0.0.1:", port)}
	listener, err := net.Listen("tcp", p.address)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another --port", err)
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	p.mend()
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(p.line.Load(), client, fmt.Sprint("127.0.0.1:", brokerPort))
		}
	}()
	return p, nil
}

// mend lets connections through again after a cut.
func (p *proxy) mend() {
	l := &line{}
	l.ctx, l.cut = context.WithCancel(context.Background())
	p.line.Store(l)
}

func (p *proxy) serve(l *line, client net.Conn, address string) {
	defer func() { _ = client.Close() }()
	ctx, end := context.WithCancel(l.ctx)
	defer end()
	broker, err := (&net.Dialer{}).DialContext(ctx, "tcp", address)
	if err != nil {
		return
	}
	defer func() { _ = broker.Close() }()
	go p.copy(broker, client, &atomic.Bool{}, end)
	go p.copy(client, broker, &l.muted, end)
	<-ctx.Done()
}

func (p *proxy) copy(to, from net.Conn, muted *atomic.Bool, end func()) {
	defer end()
	for buf := make([]byte, 64<<10); ; {
		n, err := from.Read(buf)
		if err != nil {
			return
		}
		if delay := p.delay.Load(); delay > 0 {
			p.delayed.Add(1)
			time.Sleep(time.Duration(delay))
		}
		if muted.Load() {
			p.dropped.Add(1)
		} else if _, err := to.Write(buf[:n]); err != nil {
			return
		}
	}
}
