// Package rpc lets the nodes that serve the API call each other.
//
// Each lists its address and a public key in a table on the log, and signs its
// calls. So a node trusts exactly those who may write to its topics, and there is no
// secret to hand out. Gossip, which may have no key, says only who is alive and who
// owns what: it never says where to send a call.
package rpc

import (
	"context"
	"crypto/ed25519"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
)

const (
	readInterval, renewInterval = time.Second, time.Minute
	// A node that was killed is shown as missing for this long.
	forgetAfter = 5 * time.Minute
)

var format = codec.Format{Name: "a node's address", Version: 1}

// Node is an entry in the table.
type Node struct {
	Name      string    `json:"name"`
	Role      string    `json:"role"`
	Host      string    `json:"host"`
	Gossip    string    `json:"gossip,omitempty"`
	URL       string    `json:"url"`
	Pin       string    `json:"pin,omitempty"` // of its certificate
	Key       []byte    `json:"key"`
	Workflows []string  `json:"workflows,omitempty"`
	Queues    []string  `json:"queues,omitempty"` // in its files
	At        time.Time `json:"at"`
}

// Callable reports whether the node's address means the same here, as another host's loopback does not.
func (n Node) Callable() bool {
	u, err := url.Parse(n.URL)
	if err != nil {
		return false
	}
	address, _ := netip.ParseAddr(u.Hostname()) // a name is no loopback address
	here, _ := os.Hostname()                    // as Join has it
	return n.Host == here || !address.IsLoopback()
}

// Directory is a node's copy of the table. The zero Directory is empty, until it joins.
type Directory struct {
	joined     atomic.Pointer[identity]
	others     atomic.Pointer[[]Node]
	transports sync.Map // by pin
}

type identity struct {
	Node
	private ed25519.PrivateKey
}

// Others returns the other nodes, by name.
func (d *Directory) Others() []Node {
	if others := d.others.Load(); others != nil {
		return slices.Clone(*others)
	}
	return nil
}

// Join lists this node until ctx ends, and calls changed after each reading. No
// result depends on the table, so a failure is only logged.
func (d *Directory) Join(
	ctx context.Context, log txlog.Log, table string, self Node, logger *zap.Logger, changed func(),
) {
	me := &identity{Node: self}
	me.Key, me.private, _ = ed25519.GenerateKey(nil) // never fails
	me.Host, _ = os.Hostname()                       // the name alone is unique
	d.joined.Store(me)
	for ctx.Err() == nil {
		if err := d.follow(ctx, log, table, me.Node, changed); ctx.Err() == nil {
			logger.Warn("cannot find the other nodes' APIs, so this one answers only for its own files", zap.Error(err))
			select {
			case <-time.After(renewInterval / 2):
			case <-ctx.Done():
			}
		}
	}
	if d.others.Swap(nil) != nil {
		leaving, stop := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer stop()
		var txn txlog.Txn
		txn.Insert(table, []byte(self.Name), nil)
		_ = log.Send(leaving, &txn) // or else the others forget it in time
	}
}

func (d *Directory) follow(ctx context.Context, log txlog.Log, topic string, self Node, changed func()) error {
	if err := log.Create(ctx, 1, txlog.Topic{Name: topic, Table: true}); err != nil {
		return err
	}
	view, err := log.View(ctx, topic, 0)
	if err != nil {
		return err
	}
	defer view.Close()
	for ticks := time.Tick(readInterval); ; {
		var others []Node
		var txn txlog.Txn
		if err := table.LoadAll(view, nil, format, func(n *Node) error {
			if n.Name != self.Name && time.Since(n.At) > forgetAfter {
				txn.Insert(topic, []byte(n.Name), nil)
			} else if n.Name != self.Name {
				others = append(others, *n)
			}
			return nil
		}); err != nil {
			return err
		}
		d.others.Store(&others)
		if time.Since(self.At) >= renewInterval {
			self.At = time.Now()
			txn.Insert(topic, []byte(self.Name), format.Marshal(self))
			if log.Send(ctx, &txn) != nil {
				self.At = time.Time{}
			}
		}
		changed()
		select {
		case <-ticks:
		case <-ctx.Done():
		}
		if err := view.Refresh(ctx); err != nil || ctx.Err() != nil {
			return err
		}
	}
}
