package source

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"example.com/weir/internal/connect/client"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/internal/storage/txlog/kafka"
	"example.com/weir/profiles"
)

// Topic is a Kafka topic of JSON records.
type Topic struct {
	reader  *kafka.Foreign
	explain func(error) error
}

// OpenTopic returns a topic of the address's cluster, or else of the log's.
func OpenTopic(r *profiles.Remote, log txlog.Log, logger *zap.Logger) (*Topic, error) {
	config := client.KafkaConfig(r.Kafka)
	explain := client.ExplainKafka
	if r.Kafka.Brokers == nil {
		own, onKafka := log.(*kafka.Log)
		if !onKafka {
			return nil, Unavailable(fmt.Errorf("the address names no brokers; "+
				"write kafka://HOST:PORT/%s, or pass --brokers", r.Path))
		}
		config, explain = own.Config(), func(err error) error { return err }
	}
	config.Logger, config.Patience = logger, cmp.Or(config.Patience, time.Minute)
	t := &Topic{explain: explain}
	var err error
	t.reader, err = kafka.OpenForeign(config, r.Path)
	return t, t.fault(err)
}

// Close ends the connections.
func (t *Topic) Close() { t.reader.Close() }

func (t *Topic) fault(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, kafka.ErrGone):
		return fmt.Errorf("%w: %w", ErrChanged, err)
	case errors.Is(err, txlog.ErrNoTopic):
		return Unavailable(errors.New("there is no such topic; create it, or correct its name"))
	}
	return Unavailable(t.explain(err))
}

// Spans returns what each partition holds now.
func (t *Topic) Spans(ctx context.Context) (spans []Span, _ error) {
	extents, err := t.reader.Extents(ctx)
	for partition, e := range extents {
		spans = append(spans, Span{TopicID: e.TopicID, Partition: partition, From: e.Start, To: e.End})
	}
	return spans, t.fault(err)
}

// Lines returns a line for each offset of a span, up to its last message. The line
// is empty where the offset holds no committed value.
func (t *Topic) Lines(ctx context.Context, s Span) (io.Reader, error) {
	next, err := t.reader.Read(ctx, s.Partition, kafka.Extent{TopicID: s.TopicID, Start: s.From, End: s.To})
	return &lines{topic: t, fetch: next, offset: s.From}, t.fault(err)
}

type lines struct {
	topic   *Topic
	fetch   func() ([]*kgo.Record, error)
	records []*kgo.Record
	offset  int64 // of the next line
	text    bytes.Buffer
}

func (l *lines) Read(p []byte) (_ int, err error) {
	if l.text.Len() == 0 && len(l.records) == 0 {
		if l.records, err = l.fetch(); err != nil {
			return 0, l.topic.fault(err)
		}
	}
	for ; l.text.Len() < len(p) && len(l.records) > 0; l.offset++ {
		if r := l.records[0]; r.Offset == l.offset {
			l.text.Write(oneLine(r.Value))
			l.records = l.records[1:]
		}
		l.text.WriteByte('\n')
	}
	return l.text.Read(p)
}

// oneLine turns line breaks into tabs, which JSON allows and forbids in the same places.
func oneLine(value []byte) []byte {
	for _, lineBreak := range []byte("\n\r") {
		if bytes.IndexByte(value, lineBreak) >= 0 {
			value = bytes.ReplaceAll(value, []byte{lineBreak}, []byte{'\t'})
		}
	}
	return value
}

// Span is the offsets from From to just before To, in one partition of a source topic.
type Span struct {
	TopicID   string `json:"topic_id"`
	Partition int    `json:"partition"`
	From      int64  `json:"from"`
	To        int64  `json:"to"`
}
