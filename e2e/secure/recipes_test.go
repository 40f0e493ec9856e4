package secure

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/weir/internal/testkit"
)

// topicRecipe runs the manual's recipe to collect from a topic, with the ACLs that it names.
// The test's authority stands in for the system's.
func topicRecipe(t *testing.T, b *broker) {
	h := newHarness(t, b, []string{"KAFKA_PASSWORD=" + password, "SSL_CERT_FILE=" + b.authority.certFile})
	topic := h.prefix + ".usage"
	_, err := b.cluster.Admin.CreateTopic(t.Context(), 1, 1, nil, topic)
	testkit.Must(t, err)
	b.grant(t, h.prefix, []acl{{"Topic", "Describe"}, {"Topic", "Read"}})
	producer, err := kgo.NewClient(kgo.SeedBrokers(b.address(plaintextPort)), kgo.DefaultProduceTopic(topic), kgo.UnknownTopicRetries(-1))
	testkit.Must(t, err)
	defer producer.Close()
	testkit.Must(t, producer.ProduceSync(t.Context(), kgo.StringRecord(`{"data":{"tokens":120}}`), kgo.StringRecord(`{"data":{"tokens":3}}`)).FirstErr())

	recipe := testkit.Recipe(t, "docs/guide/read-files.md#a-kafka-topic", "broker-1:9092,broker-2:9092/usage", b.address(saslPort)+"/"+topic)
	const rest = "name: w\nsteps: [aggregate: {values: {tokens: sum(tokens)}}]\nforward: {to: out}\n"
	h.Write("w.yaml", recipe+rest)
	h.succeeds("weir", "run", "w.yaml")
	files := h.Published("out")
	testkit.Equal(t, "output files", len(files), 1)
	testkit.Equal(t, "the output", h.Read(files[0]), "tokens\n123\n")
}
