package testkit

import (
	"context"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Cluster is one test's part of the cluster: the topics under Prefix.
type Cluster struct {
	Brokers []string
	Prefix  string
	Admin   *kadm.Client
}

// Connect is like Brokers, and deletes what is under the prefix when the test ends.
func Connect(t testing.TB) *Cluster {
	t.Helper()
	c := &Cluster{Brokers: Brokers(t), Prefix: Name()}
	client, err := kgo.NewClient(kgo.SeedBrokers(c.Brokers...), kgo.MetadataMinAge(10*time.Millisecond))
	if err != nil {
		t.Fatal(err)
	}
	c.Admin = kadm.NewClient(client)
	t.Cleanup(func() {
		defer client.Close()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), time.Minute)
		defer cancel()
		topics, err := c.Topics(ctx)
		if err == nil {
			_, err = c.Admin.DeleteTopics(ctx, topics.Names()...)
		}
		if err != nil {
			t.Logf("topics under %s are left behind: %v", c.Prefix, err)
		}
	})
	return c
}

// Topics returns the topics under the prefix.
func (c *Cluster) Topics(ctx context.Context) (kadm.TopicDetails, error) {
	topics, err := c.Admin.ListTopics(ctx)
	maps.DeleteFunc(topics, func(name string, _ kadm.TopicDetail) bool {
		return !strings.HasPrefix(name, c.Prefix+".")
	})
	return topics, err
}
