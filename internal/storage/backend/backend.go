// Package backend opens the log that a process's workflows and queues share.
package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"example.com/weir/internal/base/retry"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/internal/storage/txlog/embedded"
	"example.com/weir/internal/storage/txlog/kafka"
)

// Backend is an open log.
type Backend struct {
	Options
	Log         txlog.Log
	Coordinator txlog.Coordinator
	Cluster     *kafka.Log // the same as Log, or nil if that is embedded
	Dir         string     // empty on Kafka with no cache
	NodeName    string     // of the node
}

// EmbeddedDir is where a data folder has the embedded log.
func EmbeddedDir(data string) string { return filepath.Join(data, "embedded") }

// LargeDir is where a data folder has large messages.
func LargeDir(data string) string { return filepath.Join(data, "large") }

// TopicPrefix starts the name of every topic. Embedded, the flag for it is ignored.
func (h *Backend) TopicPrefix() string {
	if h.Cluster == nil {
		return "weir"
	}
	return h.Kafka.TopicPrefix
}

func open(ctx context.Context, o Options, cache string, lasting bool) (_ *Backend, err error) {
	if err := Validate(o); err != nil {
		return nil, err
	}
	h := &Backend{Options: o, NodeName: fmt.Sprint(NamePrefix(), os.Getpid())}
	if !OnKafka(o) {
		h.Dir = EmbeddedDir(o.Data)
		Protect(o, h.Dir)
		log, err := embedded.Open(vfs.Default, h.Dir, Shares(o).StoreBytes)
		h.Log, h.Coordinator = log, log
		return h, err
	}
	config := o.kafka()
	if cache != "" {
		h.Dir = filepath.Join(o.Data, cache)
		Protect(o, h.Dir)
		config.CacheDir = h.Dir
	}
	if !lasting {
		config.Patience = cmp.Or(config.Patience, time.Minute)
	}
	if h.Cluster, err = kafka.Open(ctx, config); err != nil {
		return nil, err
	}
	h.Log, h.Coordinator = h.Cluster, h.Cluster
	if cache != "" {
		if h.NodeName, err = nodeName(h.Dir); err != nil {
			return nil, errors.Join(err, h.Log.Close())
		}
	}
	return h, nil
}

// With calls use with an open log, and again with an empty cache if that gets
// damaged. The options must have their defaults. On Kafka the cache, if one is
// named, is in that part of the data folder. A lasting process waits for brokers for ever.
func With(ctx context.Context, o Options, cache string, lasting bool, use func(*Backend) error) error {
	for {
		h, err := open(ctx, o, cache, lasting)
		if err != nil {
			return err
		}
		began := time.Now()
		err = use(h)
		damaged := h.Coordinator.CacheDamaged()
		if err = errors.Join(err, h.Log.Close()); err == nil || !damaged || ctx.Err() != nil {
			return err
		}
		o.Logger.Warn("starting again with an empty cache: " + err.Error())
		if retry.Sleep(ctx, time.Second-time.Since(began)) != nil {
			return err
		}
	}
}

// Connect is With for a process that has no data folder, and so can own no partition.
// It returns txlog.ErrNoBrokers if the log is embedded, as that is its data folder.
func Connect(ctx context.Context, o Options, use func(*Backend) error) error {
	if !OnKafka(o) {
		return txlog.ErrNoBrokers
	}
	return With(ctx, o, "", false, use)
}
