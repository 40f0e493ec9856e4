package collector

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"example.com/weir/internal/connect/chain"
	"example.com/weir/internal/connect/source"
)

// feed is an inter-workflow topic as a source. Each whole batch of a feeder is one file.
type feed struct {
	reader  *chain.Reader
	batches map[string]*chain.Batch
}

func (c *Collector) listFeed(ctx context.Context) (files []listedFile, err error) {
	if topic := c.Plan.Collect.Topic; c.feed.reader == nil {
		if c.feed.reader, err = chain.Open(ctx, c.Log, c.Topics.Between(topic.Topic), topic.Partitions, c.Plan.Name); errors.Is(err, chain.ErrTaken) {
			return nil, refused(err)
		} else if err != nil {
			return nil, err
		}
	}
	if err := c.feed.reader.Receive(ctx); err != nil {
		return nil, err
	}
	batches, err := c.feed.reader.List()
	if first := c.feed.batches == nil; first && err == nil && len(batches) == 0 && c.catalog.Head.Batch == 0 {
		c.Logger.Info("no feeder has sent rows yet; feeders must have this workflow's --data, or its --brokers and --topic-prefix")
	}
	c.feed.batches = map[string]*chain.Batch{}
	var unfinished *chain.Batch
	for _, b := range batches {
		c.feed.batches[b.Name] = b
		c.inherit(b.Sensitive())
		switch known := c.catalog.Known.Named(b.Name); {
		case known != nil: // and so it stays, until it has left the spool
			files = append(files, listedFile{name: b.Name, feeder: b.Feeder, stat: known.Stat})
		case unfinished != nil && b.Follows(unfinished):
		case !b.Whole && b.Bytes > 0:
			unfinished = b
		case b.Whole && b.Bytes > 0:
			if err := checkFeed(c.Plan, b); err != nil {
				return nil, err
			}
			files = append(files, listedFile{name: b.Name, feeder: b.Feeder, stat: source.Stat{Size: b.Bytes}})
		}
	}
	return files, err
}

// inherit notes the columns that a feeder has marked sensitive. That is committed no later than any of its rows.
func (c *Collector) inherit(marked []string) {
	head := &c.catalog.Head
	head.Sensitive = slices.Compact(slices.Sorted(slices.Values(slices.Concat(head.Sensitive, marked))))
}

// CheckAllTaken refuses to leave the log while records wait in a topic that does not move with the workflow.
func (c *Collector) CheckAllTaken(ctx context.Context) error {
	if c.catalog.Settings.Move != nil {
		return nil
	}
	if c.Plan.Collect.Topic == nil {
		return c.checkPostedTaken(ctx)
	}
	_, err := c.listFeed(ctx)
	for name, b := range c.feed.batches {
		if b.Bytes > 0 && c.catalog.Known.Named(name) == nil {
			return refused(fmt.Errorf("rows from %s are waiting in the topic %s, and would be left behind; "+
				"move the feeders first, then run this workflow embedded once more, and then move it", b.Feeder, c.Plan.Collect.Topic.Topic))
		}
	}
	return err
}

// emptyFeed deletes the batches that are collected or have no rows.
func (c *Collector) emptyFeed(ctx context.Context) error {
	var done []*chain.Batch
	for name, b := range c.feed.batches {
		if c.catalog.Known.Named(name) != nil || (b.Whole && b.Bytes == 0) {
			done = append(done, b)
		}
	}
	return c.feed.reader.Remove(ctx, done)
}
