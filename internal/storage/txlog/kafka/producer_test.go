package kafka

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"example.com/weir/internal/storage/txlog"
)

// delayedRequest is a request that the network has yet to deliver.
type delayedRequest struct {
	broker string
	data   []byte
}

// commitDelayer keeps back the first EndTxn after it is armed, and breaks the connection.
type commitDelayer struct {
	net.Conn
	armed   *atomic.Bool
	delayed chan<- delayedRequest
}

func (c commitDelayer) Write(request []byte) (int, error) {
	isCommit := len(request) > 5 && request[4] == 0 && int16(request[5]) == kmsg.EndTxn.Int16()
	if isCommit && c.armed.CompareAndSwap(true, false) {
		c.delayed <- delayedRequest{c.RemoteAddr().String(), bytes.Clone(request)}
		return len(request), c.Close()
	}
	return c.Conn.Write(request)
}

func (r delayedRequest) deliver() error {
	conn, err := net.Dial("tcp", r.broker)
	if err != nil {
		return err
	}
	if _, err = conn.Write(r.data); err == nil {
		_, err = io.ReadFull(conn, make([]byte, 4)) // the start of the answer
	}
	return errors.Join(err, conn.Close())
}

// A client that speaks only Kafka 3.9's requests gets the transactions of that version.
func TestALateCommitEndsNoLaterTransaction(t *testing.T) {
	n := newNode(t)
	old := connect(t)
	armed := new(atomic.Bool)
	delayed := make(chan delayedRequest, 1)
	old.oldTransactions = true
	old.options = append(old.options, kgo.MaxVersions(kversion.V3_9_0()),
		kgo.Dialer(func(ctx context.Context, network, host string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, host)
			return commitDelayer{conn, armed, delayed}, err
		}))

	// halfCommit begins a transaction as an owner does, lets the late commit arrive, and dies.
	halfCommit := func(o txlog.Owner) error {
		defer o.(*owner).session.end(errClosed)
		client := o.(*owner).session.producer
		if err := client.begin(); err != nil {
			return err
		}
		records, _ := appendValue(nil, slot{n.Table, 0}, []byte("half"), []byte("1"), 0)
		return errors.Join(client.ProduceSync(t.Context(), records...).FirstErr(), (<-delayed).deliver())
	}
	n.On(old).With(0, func(o txlog.Owner) {
		n.Must(n.Commit(o, contents{"first": "1"}))
		armed.Store(true)
		n.Must(n.Commit(o, contents{"repeated": "1"}))
		if err := halfCommit(o); !errors.Is(err, errStrayCommit) {
			t.Errorf("the same producer went on: %v", err)
		}
	})
	if len(delayed) > 0 {
		n.On(old).With(0, func(o txlog.Owner) { n.Must(halfCommit(o)) })
	}
	n.With(0, func(o txlog.Owner) { n.Holds(o, contents{"first": "1", "repeated": "1"}) })
}
