package upgrade

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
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
	Records []struct{ Key, Value []byte } // the committed ones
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

func (c cluster) dump(s *story, path string) {
	ctx := s.Context()
	d := dump{map[string]*topic{}, map[string][]byte{}}
	details, err := c.Topics(ctx)
	s.Must(err)
	configs, configErr := c.Admin.DescribeTopicConfigs(ctx, details.Names()...)
	starts, err := c.Admin.ListStartOffsets(ctx, details.Names()...)
	s.Must(errors.Join(configErr, err))
	for _, described := range configs {
		detail := details[described.Name]
		t := &topic{detail.ID[:], map[string]*string{}, make([]partition, len(detail.Partitions))}
		for _, setting := range described.Configs {
			if setting.Source == kmsg.ConfigSourceDynamicTopicConfig {
				t.Config[setting.Key] = setting.Value
			}
		}
		d.Topics[described.Name] = t
	}
	starts.Each(func(o kadm.ListedOffset) { d.Topics[o.Topic].Partitions[o.Partition].Start = o.Offset })

	reader := c.Client(s, kgo.ConsumeTopics(details.Names()...), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	reading, stop := context.WithTimeout(ctx, 5*time.Second) // the tests of the fixture show that it is whole
	defer stop()
	for reading.Err() == nil {
		reader.PollFetches(reading).EachRecord(func(r *kgo.Record) {
			p := &d.Topics[r.Topic].Partitions[r.Partition]
			p.Records = append(p.Records, struct{ Key, Value []byte }{r.Key, r.Value})
		})
	}
	large := s.Glob(".weir/large/*")
	for _, path := range large {
		d.Large[filepath.Base(path)], err = os.ReadFile(path)
		s.Must(err)
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	s.Must(errors.Join(json.NewEncoder(w).Encode(d), w.Close(), os.WriteFile(path, packed.Bytes(), 0o666)))
}

// load makes the topics as if they had always been there. Each starts at its old offset,
// and as Kafka chooses the ids, the new ones replace the old in what is stored.
func (c cluster) load(s *story, path string) {
	ctx := s.Context()
	d := dump{}
	packed, err := os.ReadFile(path)
	s.Must(err)
	text, err := gzip.NewReader(bytes.NewReader(packed))
	s.Must(err)
	s.Must(json.NewDecoder(text).Decode(&d))
	for name, data := range d.Large {
		s.Write(".weir/large/"+name, string(data))
	}
	var ids []string
	for name, t := range d.Topics {
		created, err := c.Admin.CreateTopic(ctx, int32(len(t.Partitions)), 1, t.Config, name)
		s.Must(err)
		ids = append(ids, base64.StdEncoding.EncodeToString(t.ID), base64.StdEncoding.EncodeToString(created.ID[:]))
	}
	var records []*kgo.Record
	newIDs := strings.NewReplacer(ids...)
	cut := kadm.Offsets{}
	for name, t := range d.Topics {
		for number, p := range t.Partitions {
			for range p.Start {
				records = append(records, &kgo.Record{Topic: name, Partition: int32(number)})
			}
			if p.Start > 0 {
				cut.AddOffset(name, int32(number), p.Start, -1)
			}
			for _, r := range p.Records {
				if r.Value != nil {
					r.Value = []byte(newIDs.Replace(string(r.Value)))
				}
				records = append(records, &kgo.Record{
					Topic: name, Partition: int32(number), Key: r.Key, Value: r.Value,
				})
			}
		}
	}
	s.Must(c.Client(s, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.UnknownTopicRetries(100)).ProduceSync(ctx, records...).FirstErr())
	deleted, err := c.Admin.DeleteRecords(ctx, cut)
	s.Must(errors.Join(err, deleted.Error()))
}
