// Package topic is the Source for a Kafka topic of JSON records, or of Avro that is framed for a schema registry.
//
// What is new in a partition is one unit, whose line numbers are offsets. The collector commits
// the next offset with the last of its records, so no consumer group is involved. Messages that
// were deleted before they were collected stop the workflow until an operator gives them up.
package topic

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"example.com/weir/internal/connect/client"
	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/formats/avro"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/internal/storage/txlog/kafka"
	"example.com/weir/profiles"
)

// preamble stands before a span's messages, so that none of them decides how the rest are read.
const preamble = "{}\n"

// Source is the topic that collect.from names.
type Source struct {
	config source.Config
	remote *profiles.Remote
	name   string
	reader *kafka.Foreign // nil until it is first used
	// giveUp lets the next List go on past messages that are lost.
	giveUp bool

	registry *registry // nil for JSON
	replayed struct {  // the schema of the last reject that Decode was given
		id     uint32
		schema *avro.Schema
	}
}

var _ source.Decoder = (*Source)(nil)

// Name is what the names of a topic's units start with. It leaves out the brokers, which change while the topic stays.
func Name(topic *profiles.Remote) string { return "kafka:///" + topic.Path }

// New returns the source.
func New(config source.Config) *Source {
	remote := config.Workflow.Collect.Remote
	s := &Source{config: config, remote: remote, name: Name(remote), giveUp: config.GiveUp == Name(remote)}
	if settings := config.Workflow.Collect.SchemaRegistry; settings != nil {
		s.registry = &registry{settings: settings}
	}
	return s
}

// Traits says that two spans with the same messages both count.
func (s *Source) Traits() source.Traits { return source.Traits{Unique: true} }

// connect reaches the cluster that the address names, or else that of the workflow's log.
func (s *Source) connect() error {
	if s.reader != nil {
		return nil
	}
	config := client.KafkaConfig(s.remote.Kafka)
	if s.remote.Kafka.Brokers == nil {
		own, err := kafka.Of(s.config.Log)
		if err != nil {
			return source.Unavailable(fmt.Errorf("the address names no brokers; "+
				"write kafka://HOST:PORT/%s, or pass --brokers", s.remote.Path))
		}
		config = own.Config()
	}
	config.Logger = s.config.Logger
	config.Patience = cmp.Or(config.Patience, time.Minute)
	reader, err := kafka.OpenForeign(config, s.remote.Path)
	if err != nil {
		return s.classify(err)
	}
	s.reader = reader
	return nil
}

// classify turns an error of the cluster into one of package source. Nil stays nil.
func (s *Source) classify(err error) error {
	switch {
	case errors.Is(err, kafka.ErrGone):
		return fmt.Errorf("%w: %w", source.ErrChanged, err)
	case errors.Is(err, txlog.ErrNoTopic):
		return source.Unavailable(errors.New("there is no such topic; create it, or correct its name"))
	case s.remote.Kafka.Brokers != nil:
		return source.Unavailable(client.ExplainKafka(err))
	}
	return source.Unavailable(err)
}

// List returns a unit for each partition that has new messages.
func (s *Source) List(ctx context.Context, cursor source.Cursor) (source.Listing, error) {
	if err := s.connect(); err != nil {
		return source.Listing{}, err
	}
	extents, err := s.reader.Extents(ctx)
	if err != nil {
		return source.Listing{}, s.classify(err)
	}
	return s.listExtents(extents, cursor)
}

// listExtents compares what each partition holds with how far it was collected.
func (s *Source) listExtents(extents []kafka.Extent, cursor source.Cursor) (listing source.Listing, _ error) {
	begun := false
	for partition, held := range extents {
		name := fmt.Sprint(s.name, "/", partition)
		last, found, err := cursor.Position(name)
		if err != nil {
			return source.Listing{}, err
		}
		begun = begun || found
		if !found {
			last = source.Span{TopicID: held.TopicID, To: held.Start}
			if begun { // the partition was added since, so all of it is due
				last.To = 0
			}
		}
		next, loss := nextOffset(last, held)
		if loss != "" {
			if !s.giveUp {
				return source.Listing{}, source.Unavailable(fmt.Errorf(
					"partition %d %s; to go on from offset %d all the same, pass --give-up %s",
					partition, loss, next, s.name))
			}
			s.config.Logger.Warn("gave up messages: the partition "+loss, zap.String("file", name))
		}
		span := source.Span{TopicID: held.TopicID, Partition: partition, From: next, To: next}
		// A start is noted even with nothing to read, so that what expires before the next run is missed.
		if !found || loss != "" {
			listing.Positions = append(listing.Positions, source.Position{Name: name, Span: span})
		}
		if next < held.End {
			span.To = held.End
			stat := source.Stat{Size: span.To - span.From}
			listing.Units = append(listing.Units, source.Unit{Name: name, Stat: stat, Span: &span})
		}
	}
	s.giveUp = false
	return listing, nil
}

// nextOffset returns the offset to read from, and what was lost if that does not follow the last span.
func nextOffset(last source.Span, held kafka.Extent) (next int64, loss string) {
	switch {
	case last.TopicID != held.TopicID:
		return held.Start, "is not the one that was collected before: " +
			"the topic was deleted and created again, or is on another cluster"
	case last.To < held.Start:
		return held.Start, fmt.Sprintf("lost offsets %d to %d to retention or a deletion before they were collected",
			last.To, held.Start-1)
	case last.To > held.End:
		return held.End, fmt.Sprintf("ends before offset %d, up to which it was collected", last.To)
	}
	return last.To, ""
}

// Resume connects, unless the plan was made when the workflow had another kind of source.
func (s *Source) Resume(_ context.Context, _ source.Cursor, planned []source.Unit) error {
	if !slices.ContainsFunc(planned, func(unit source.Unit) bool { return unit.Span != nil }) {
		return nil
	}
	return s.connect()
}

// Find checks that the cluster has the very topic that the span is of.
func (s *Source) Find(ctx context.Context, unit source.Unit) error {
	if unit.Span == nil {
		return fs.ErrNotExist
	}
	if err := s.connect(); err != nil {
		return err
	}
	_, err := s.reader.Read(ctx, unit.Span.Partition, kafka.Extent{TopicID: unit.Span.TopicID})
	return s.classify(err)
}

// Open returns a span's messages, one to a line.
func (s *Source) Open(ctx context.Context, unit source.Unit) (*source.Text, error) {
	span := unit.Span
	if span == nil {
		return nil, fs.ErrNotExist
	}
	extent := kafka.Extent{TopicID: span.TopicID, Start: span.From, End: span.To}
	fetch, err := s.reader.Read(ctx, span.Partition, extent)
	if err != nil {
		return nil, s.classify(err)
	}
	messages := &lines{classify: s.classify, fetch: fetch, offset: span.From, inAvro: s.registry != nil}
	text := source.JSONLines(io.MultiReader(strings.NewReader(preamble), messages))
	if messages.inAvro {
		text.AsAvro(func(id uint32) (avro.Definition, error) { return s.registry.definition(ctx, id) })
	}
	text.Preamble = int64(len(preamble))
	text.LineOffset = span.From - 2 // the first message is on line 2
	return text, nil
}

// Release leaves the messages to the topic's retention.
func (s *Source) Release(context.Context, source.Cursor, *txlog.Txn) ([]string, error) {
	return nil, nil
}

// Close ends the connections.
func (s *Source) Close() {
	if s.reader != nil {
		s.reader.Close()
	}
}
