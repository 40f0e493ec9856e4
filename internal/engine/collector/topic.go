package collector

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"go.uber.org/zap"

	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/storage/txlog"
)

// firstLine stands before a span's messages, so that none of them decides how the rest are read.
const firstLine = "{}\n"

// topic is a Kafka topic as a source. What is new in a partition is one file, whose
// line numbers are offsets. The next offset is committed with the last of its records.
type topic struct {
	*source.Topic
	spans map[string]source.Span // that the batch reads, by name
}

func (c *Collector) readsTopic() bool {
	return c.Plan.Collect.Remote != nil && c.Plan.Collect.Remote.Kafka != nil
}

// topicName leaves out the brokers, which change while the topic stays the same.
func (c *Collector) topicName() string { return "kafka:///" + c.Plan.Collect.Remote.Path }

func (c *Collector) connectTopic() error {
	if c.topic.Topic != nil {
		return nil
	}
	t, err := source.OpenTopic(c.Plan.Collect.Remote, c.Log, c.Logger)
	if err == nil {
		c.topic.Topic = t
	}
	return err
}

func (c *Collector) listTopic(ctx context.Context) (files []listedFile, _ error) {
	if err := c.connectTopic(); err != nil {
		return nil, err
	}
	spans, err := c.topic.Spans(ctx)
	if err != nil {
		return nil, err
	}
	var txn txlog.Txn
	c.topic.spans = map[string]source.Span{}
	begun := false
	for _, held := range spans {
		name := fmt.Sprint(c.topicName(), "/", held.Partition)
		last, found, err := c.catalog.Collected(name)
		if err != nil {
			return nil, err
		}
		begun = begun || found
		if !found {
			last = (source.Span{TopicID: held.TopicID, To: held.From})
			if begun { // the partition was added since
				last.To = 0
			}
		}
		next, lost := goOnFrom(last, held)
		if lost != "" && c.GiveUp != c.topicName() {
			return nil, source.Unavailable(fmt.Errorf("partition %d %s; to go on from offset %d all the same, pass --give-up %s",
				held.Partition, lost, next, c.topicName()))
		}
		if lost != "" {
			c.Logger.Warn("gave up messages: the partition "+lost, zap.String("file", name))
		}
		// Noted even with nothing to read, so that what expires before the next run is missed.
		held.From = next
		if !found || lost != "" {
			c.catalog.SaveCollected(&txn, name, source.Span{
				TopicID: held.TopicID, Partition: held.Partition, From: next, To: next,
			})
		}
		if held.From < held.To {
			c.topic.spans[name] = held
			files = append(files, listedFile{name: name, stat: source.Stat{Size: held.To - held.From}, span: &held})
		}
	}
	c.GiveUp = ""
	if len(txn.Writes) > 0 {
		err = c.commit(ctx, &txn)
	}
	return files, err
}

// goOnFrom returns the offset to read from, and what is wrong if that does not follow the last.
func goOnFrom(last, held source.Span) (next int64, lost string) {
	switch {
	case last.TopicID != held.TopicID:
		return held.From, "is not the one that was collected before: the topic was deleted and created again, or is on another cluster"
	case last.To < held.From:
		return held.From, fmt.Sprintf("lost offsets %d to %d to retention or a deletion before they were collected",
			last.To, held.From-1)
	case last.To > held.To:
		return held.To, fmt.Sprintf("ends before offset %d, up to which it was collected", last.To)
	}
	return last.To, ""
}

// recallSpans readies the spans of a batch that another collector may have planned.
func (c *Collector) recallSpans(files []*catalog.File) error {
	if !c.readsTopic() {
		return nil
	}
	c.topic.spans = map[string]source.Span{}
	for _, f := range files {
		if f.Span != nil {
			c.topic.spans[f.Name] = *f.Span
		}
	}
	if len(c.topic.spans) == 0 {
		return nil
	}
	return c.connectTopic()
}

func (c *Collector) openSpan(name string) (*text, error) {
	span, found := c.topic.spans[name]
	if !found {
		return nil, fs.ErrNotExist
	}
	lines, err := c.topic.Lines(c.lifetime, span)
	if err != nil {
		return nil, err
	}
	return messages(io.MultiReader(strings.NewReader(firstLine), lines)), nil
}

func (c *Collector) surveySpan(ctx context.Context, f *catalog.File) error {
	err := c.splitIntoBlocks(ctx, f, &digest{}, int64(len(firstLine)), 0)
	for i := range f.Blocks {
		f.Blocks[i].Line += f.Span.From - 2
	}
	return err
}

// endSpan ends a span before the next block, if there is one. The next batch goes on from there.
func (s *batchSender) endSpan(f *catalog.File) {
	if s.progress.Block < len(f.Blocks) {
		f.Span.To = f.Blocks[s.progress.Block].Line
	}
	s.progress.Counts.Files = int64(min(1, s.progress.Block))
	s.catalog.SaveCollected(&s.txn, f.Name, *f.Span)
	s.endFile(f)
}
