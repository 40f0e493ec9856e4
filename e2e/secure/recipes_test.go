package secure

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/weir/internal/testkit"
)

// topicRecipe runs the manual's recipe to collect from a topic, with the ACLs that it names.
// The test's authority stands in for the system's.
func topicRecipe(t *testing.T, b *broker) {
	s := newSite(t, b, []string{"KAFKA_PASSWORD=" + password, "SSL_CERT_FILE=" + b.authority.certFile})
	topic := s.prefix + ".usage"
	_, err := b.admin.CreateTopic(t.Context(), 1, 1, nil, topic)
	must(t, err)
	b.grant(t, s.prefix, []acl{{"Topic", "Describe"}, {"Topic", "Read"}})
	producer, err := kgo.NewClient(kgo.SeedBrokers(b.address(plaintextPort)), kgo.DefaultProduceTopic(topic), kgo.UnknownTopicRetries(-1))
	must(t, err)
	defer producer.Close()
	must(t, producer.ProduceSync(t.Context(), kgo.StringRecord(`{"data":{"tokens":120}}`), kgo.StringRecord(`{"data":{"tokens":3}}`)).FirstErr())

	recipe := testkit.Recipe(t, "docs/guide/read-files.md#a-kafka-topic", "broker-1:9092,broker-2:9092/usage", b.address(saslPort)+"/"+topic)
	const rest = "name: w\nsteps: [aggregate: {values: {tokens: sum(tokens)}}]\nforward: {to: out}\n"
	must(t, os.WriteFile(filepath.Join(s.dir, "w.yaml"), []byte(recipe+rest), 0o666))
	s.succeeds("weir", "run", "w.yaml")
	files, err := filepath.Glob(filepath.Join(s.dir, "out", "*.csv"))
	if err != nil || len(files) != 1 {
		t.Fatalf("the output is %q: %v", files, err)
	}
	if text, err := os.ReadFile(files[0]); string(text) != "tokens\n123\n" {
		t.Errorf("got %q, want 123 tokens: %v", text, err)
	}
}
