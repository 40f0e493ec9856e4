package remote

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/weir/internal/testkit"
)

// inbound is a harness whose workflow passes the records of a topic through to the folder out.
type inbound struct {
	*harness
	source   *testkit.Cluster // has the topic
	topic    string
	producer *kgo.Client
}

func fromTopic(t *testing.T, log func(*testing.T) *harness) *inbound {
	t.Parallel()
	in := &inbound{source: testkit.Connect(t), harness: log(t)}
	in.topic = in.source.Prefix + ".usage"
	in.create()
	brokers := strings.Join(in.source.Brokers, ",")
	if !in.IsEmbedded() {
		brokers = "" // those of --brokers
	}
	in.collectFrom("kafka://"+brokers+"/"+in.topic, "poll: 0s")
	return in
}

func (in *inbound) create() {
	in.Until(func() error {
		_, err := in.source.Admin.CreateTopic(in.Context(), 2, -1, nil, in.topic)
		return err
	})
	in.source.Settle(in)
	in.producer = in.newProducer()
}

func (in *inbound) newProducer(options ...kgo.Opt) *kgo.Client {
	options = append(options,
		kgo.DefaultProduceTopic(in.topic), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.UnknownTopicRetries(-1))
	return in.source.Client(in, options...)
}

func (in *inbound) send(by *kgo.Client, partition int32, values ...string) {
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Partition: partition, Value: []byte(value)})
	}
	in.Must(by.ProduceSync(in.Context(), records...).FirstErr())
}

func messages(first, last int) (values []string) {
	for id := first; id <= last; id++ {
		values = append(values, fmt.Sprintf(`{"id": %d, "note": %q}`, id, note))
	}
	return values
}

func onBothLogs(t *testing.T, test func(*inbound)) {
	t.Parallel()
	for name, log := range logs {
		t.Run(name, func(t *testing.T) { test(fromTopic(t, log)) })
	}
}

func TestEachMessageIsOneRecordOrOneReject(t *testing.T) {
	onBothLogs(t, func(in *inbound) {
		bad := []string{
			`[{"id": 90}]`, "\x00\x01\xff", `{"id":`, `91}`, `{"id": 92} {"id": 93}`,
			"{\"id\": 94, \"note\": \"a\nb\"}", `{"id": "x"}`,
		}
		in.send(in.producer, 0, "{\r\n  \"id\": 1\r\n}\n", "")
		in.send(in.producer, 1, append(bad, messages(2, 3)...)...)
		in.collects(counts{Files: 2, Read: 10, Rejected: 7})
		in.collects(counts{})

		in.send(in.producer, 1, `{"id": 4}`, `{"id": "five"}`)
		in.collects(counts{Files: 1, Read: 2, Rejected: 1})
		list, _ := in.weir(0, "rejects", "list", "workflow.yaml", "--json")
		var offsets []int
		var last struct {
			ID, File, Raw string
			Line          int
		}
		for line := range strings.Lines(list) {
			in.Must(json.Unmarshal([]byte(line), &last))
			offsets = append(offsets, last.Line)
		}
		if !slices.Equal(offsets, []int{0, 1, 2, 3, 4, 5, 6, 10}) || last.File != "kafka:///"+in.topic+"/1" || last.Raw != `{"id": "five"}` {
			in.Fatal(list)
		}
		audit, _ := in.weir(0, "audit", "workflow.yaml", "--json")
		testkit.MustContain(in, strings.Join(strings.Fields(audit), ""), `"partition":1,"from":0,"to":9`,
			`"partition":1,"from":9,"to":11`)

		in.weir(0, "rejects", "correct", "workflow.yaml", last.ID, `{"id": 5}`)
		in.weir(0, "rejects", "replay", "workflow.yaml", last.ID)
		in.collects(counts{})
		in.Must(in.hasIDs(5))
	})
}

func TestOnlyCommittedMessagesAreRead(t *testing.T) {
	in := fromTopic(t, embedded)
	aborted := in.newProducer(kgo.TransactionalID(in.topic + ".a"))
	open := in.newProducer(kgo.TransactionalID(in.topic + ".b"))
	in.send(in.producer, 0, messages(1, 1)...)
	testkit.Must(t, aborted.BeginTransaction())
	in.send(aborted, 0, messages(900, 901)...)
	testkit.Must(t, open.BeginTransaction())
	in.send(open, 0, messages(2, 3)...)
	testkit.Must(t, aborted.EndTransaction(t.Context(), kgo.TryAbort))
	in.send(in.producer, 0, messages(4, 4)...)
	in.collects(counts{Files: 1, Read: 1})
	in.collects(counts{})

	watcher := in.Start("weir", "run", "workflow.yaml", "--watch")
	testkit.Must(t, open.EndTransaction(t.Context(), kgo.TryCommit))
	in.Until(func() error { return in.hasIDs(4) })
	_, err := in.source.Admin.CreatePartitions(t.Context(), 1, in.topic)
	testkit.Must(t, err)
	in.Until(func() error {
		return in.newProducer().ProduceSync(t.Context(), &kgo.Record{Partition: 2, Value: []byte(`{"id": 5}`)}).FirstErr()
	})
	in.Until(func() error { return in.hasIDs(5) })
	in.Stop(watcher)
}

func TestLostMessagesAreNeverSkippedInSilence(t *testing.T) {
	in := fromTopic(t, embedded)
	stops := func(phrase string) {
		t.Helper()
		_, log := in.weir(1, "run", "workflow.yaml")
		testkit.MustContain(t, log, phrase, "--give-up kafka:///"+in.topic)
		in.collects(counts{Files: 1, Read: 1}, "--give-up", "kafka:///"+in.topic)
	}
	in.send(in.producer, 0, messages(1, 1)...)
	in.collects(counts{Files: 1, Read: 1})

	in.send(in.producer, 1, append(messages(900, 901), messages(2, 2)...)...)
	in.deleteBefore(1, 2)
	stops("partition 1 lost offsets 0 to 1")

	_, err := in.source.Admin.DeleteTopic(t.Context(), in.topic)
	testkit.Must(t, err)
	in.create()
	in.send(in.producer, 0, messages(3, 3)...)
	stops("deleted and created again")
	testkit.Must(t, in.hasIDs(3))

	in.collectFrom("kafka:///" + in.topic)
	_, log := in.weir(1, "run", "workflow.yaml")
	testkit.MustContain(t, log, "or pass --brokers")
}

func TestATopicIsExactUnderKills(t *testing.T) {
	onBothLogs(t, func(in *inbound) {
		const perPartition, leastKills = threeBlocks, 8
		last := 0
		for kills := 0; kills < leastKills; kills += in.killUntilDone() {
			for partition := range int32(2) {
				in.send(in.producer, partition, messages(last+1, last+perPartition)...)
				last += perPartition
			}
		}
		in.Must(in.hasIDs(last))
	})
}
