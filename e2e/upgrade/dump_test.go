package upgrade

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/weir/internal/testkit"
	"example.com/weir/workflow"
)

// dump is what a cluster holds under a prefix, and the large messages that go with it.
type dump struct {
	Topics map[string]*topic
	Large  map[string][]byte
}

type topic struct {
	ID         []byte
	Config     map[string]*string
	Partitions []partition
}

type partition struct {
	Start   int64
	Gap     int64   `json:",omitempty"` // before the first record
	Records []entry // the committed ones
}

type entry struct {
	Key, Value []byte
	// Gap is how many offsets after this one hold no committed record, but markers or aborted ones.
	Gap int64 `json:",omitempty"`
}

type cluster struct{ *testkit.Cluster }

func connect(t *testing.T) cluster {
	c := testkit.Connect(t)
	c.Prefix = "fixture" // stored positions name their topics
	return cluster{c}
}

func (c cluster) settings() workflow.Kafka {
	return workflow.Kafka{Brokers: c.Brokers, TopicPrefix: c.Prefix}
}

// dump writes the topics, and the harness's large messages, to a file.
func (c cluster) dump(h *testkit.Harness, path string) {
	d := dump{Topics: c.describe(h), Large: map[string][]byte{}}
	c.readRecords(h, d.Topics)
	for _, path := range h.Glob(".weir/large/*") {
		d.Large[filepath.Base(path)] = []byte(h.Read(path))
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	h.Must(errors.Join(json.NewEncoder(w).Encode(d), w.Close()))
	h.Must(os.WriteFile(path, packed.Bytes(), 0o666))
}

// describe returns the topics with their ids and settings, and no records yet.
func (c cluster) describe(h *testkit.Harness) map[string]*topic {
	details, err := c.Topics(h.Context())
	h.Must(err)
	configs, err := c.Admin.DescribeTopicConfigs(h.Context(), details.Names()...)
	h.Must(err)
	topics := map[string]*topic{}
	for _, described := range configs {
		detail := details[described.Name]
		t := &topic{ID: detail.ID[:], Config: map[string]*string{}, Partitions: make([]partition, len(detail.Partitions))}
		for _, setting := range described.Configs {
			if setting.Source == kmsg.ConfigSourceDynamicTopicConfig {
				t.Config[setting.Key] = setting.Value
			}
		}
		topics[described.Name] = t
	}
	return topics
}

// readRecords fills in the topics' committed records.
func (c cluster) readRecords(h *testkit.Harness, topics map[string]*topic) {
	names := slices.Collect(maps.Keys(topics))
	ends, err := c.Admin.ListEndOffsets(h.Context(), names...)
	h.Must(err)
	starts, err := c.Admin.ListStartOffsets(h.Context(), names...)
	h.Must(err)
	// A gap reaches to the partition's end until the next record is read.
	starts.Each(func(start kadm.ListedOffset) {
		p := &topics[start.Topic].Partitions[start.Partition]
		p.Start = start.Offset
		p.Gap = ends[start.Topic][start.Partition].Offset - start.Offset
	})

	reader := c.Client(h, kgo.ConsumeTopics(names...), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	reading, stop := context.WithTimeout(h.Context(), 5*time.Second) // the tests of the fixture show that it is whole
	defer stop()
	for reading.Err() == nil {
		reader.PollFetches(reading).EachRecord(func(r *kgo.Record) {
			p := &topics[r.Topic].Partitions[r.Partition]
			toEnd := ends[r.Topic][r.Partition].Offset - r.Offset
			if len(p.Records) == 0 {
				p.Gap -= toEnd
			} else {
				p.Records[len(p.Records)-1].Gap -= toEnd
			}
			p.Records = append(p.Records, entry{Key: r.Key, Value: r.Value, Gap: toEnd - 1})
		})
	}
}

// load makes the topics as if they had always been there. Each record is at its old offset,
// and as Kafka chooses the topics' ids, the new ones replace the old in what is stored.
func (c cluster) load(h *testkit.Harness, path string) {
	packed, err := os.ReadFile(path)
	h.Must(err)
	text, err := gzip.NewReader(bytes.NewReader(packed))
	h.Must(err)
	var d dump
	h.Must(json.NewDecoder(text).Decode(&d))
	for name, data := range d.Large {
		h.Write(".weir/large/"+name, string(data))
	}

	var ids []string
	for name, t := range d.Topics {
		created, err := c.Admin.CreateTopic(h.Context(), int32(len(t.Partitions)), 1, t.Config, name)
		h.Must(err)
		ids = append(ids, base64.StdEncoding.EncodeToString(t.ID), base64.StdEncoding.EncodeToString(created.ID[:]))
	}
	options := []kgo.Opt{kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.UnknownTopicRetries(100)}
	l := loader{
		Harness:       h,
		plain:         c.Client(h, options...),
		transactional: c.Client(h, append(options, kgo.TransactionalID(testkit.Name()))...),
		newIDs:        strings.NewReplacer(ids...),
	}
	cut := kadm.Offsets{}
	for name, t := range d.Topics {
		for number, p := range t.Partitions {
			l.fill(name, int32(number), p)
			if p.Start > 0 {
				cut.AddOffset(name, int32(number), p.Start, -1)
			}
		}
	}
	deleted, err := c.Admin.DeleteRecords(h.Context(), cut)
	h.Must(errors.Join(err, deleted.Error()))
}

// loader writes records at chosen offsets. It makes the gaps between them as Kafka made them, with transactions.
type loader struct {
	*testkit.Harness
	plain, transactional *kgo.Client
	newIDs               *strings.Replacer
}

func (l loader) fill(topic string, number int32, p partition) {
	record := func(key, value []byte) *kgo.Record {
		return &kgo.Record{Topic: topic, Partition: number, Key: key, Value: value}
	}
	fillers := func(n int64) (records []*kgo.Record) {
		for range n {
			records = append(records, record([]byte("filler"), nil))
		}
		return records
	}
	pending := fillers(p.Start)
	leave := func(gap int64) {
		switch gap {
		case 0:
			return
		case 1:
			l.transact(pending, kgo.TryCommit)
		default:
			l.send(l.plain, pending)
			l.transact(fillers(gap-1), kgo.TryAbort)
		}
		pending = nil
	}
	leave(p.Gap)
	for _, e := range p.Records {
		if e.Value != nil {
			e.Value = []byte(l.newIDs.Replace(string(e.Value)))
		}
		pending = append(pending, record(e.Key, e.Value))
		leave(e.Gap)
	}
	l.send(l.plain, pending)
}

func (l loader) send(client *kgo.Client, records []*kgo.Record) {
	l.Must(client.ProduceSync(l.Context(), records...).FirstErr())
}

// transact sends records in a transaction, and waits for its marker, which takes the offset after them.
func (l loader) transact(records []*kgo.Record, end kgo.TransactionEndTry) {
	l.Must(l.transactional.BeginTransaction())
	l.send(l.transactional, records)
	l.Must(l.transactional.EndTransaction(l.Context(), end))
	last := records[len(records)-1]
	l.Until(func() error {
		ends, err := kadm.NewClient(l.plain).ListEndOffsets(l.Context(), last.Topic)
		l.Must(err)
		return testkit.Expect(ends[last.Topic][last.Partition].Offset > last.Offset+1, "%s has no marker", last.Topic)
	})
}
