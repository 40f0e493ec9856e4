package destinations

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"example.com/weir/internal/testkit"

	"github.com/twmb/franz-go/pkg/kadm"
)

func onEachCluster(t *testing.T, test func(*harness, *topic)) {
	t.Run("own cluster", func(t *testing.T) { test(newHarness(t).onKafka(), onOwnCluster(t)) })
	t.Run("other cluster", func(t *testing.T) {
		h := newHarness(t)
		test(h, onOtherCluster(t, h.name))
	})
}

func TestMessagesHaveKeysAndJSON(t *testing.T) {
	onEachCluster(t, func(h *harness, to *topic) {
		h.workflow(2, "forward: {"+to.yaml()+", key: region, columns: [id, amount]}", "rejects: {forward: {"+to.yaml()+"}}", "audit: {manifests: done}")
		h.Write("in/a.csv", "id,region,amount\n0046,foobar,1.50\n=2,a-little-bit-long-string,\n3,21,x\n")
		h.weir(3, "run")
		var got []string
		h.Until(func() error {
			for _, m := range to.messages() {
				if m.Key == nil {
					testkit.MustContain(h, string(m.Value), `"line":4`, `"raw":"3,21,x"`)
					m.Partition, m.Value = -1, []byte("a reject")
				}
				got = append(got, fmt.Sprintf("%d %s %s", m.Partition, m.Key, m.Value))
			}
			// Kafka's own murmur2 gives -790332482 for foobar, and -985981536 for the other key.
			want := []string{
				"-1  a reject", `0 foobar {"id":"0046","amount":1.50}`,
				`2 a-little-bit-long-string {"id":"=2","amount":null}`,
			}
			slices.Sort(got)
			if !slices.Equal(got, want) {
				return fmt.Errorf("got %q, want %q", got, want)
			}
			return nil
		})
		manifest := slices.IndexFunc(h.Names(), func(name string) bool { return strings.HasSuffix(name, ".manifest") })
		testkit.MustContain(h, h.Read(h.Names()[manifest]), "/"+to.name+`"`, `"rows": 3`)
	})
}

func TestAMissingTopicAndALargeRowLoseNothing(t *testing.T) {
	onEachCluster(t, func(h *harness, to *topic) {
		h.Write("in/a.csv", "id,amount,note\n0,1,\n1,1,"+strings.Repeat("x", 2<<20)+"\n")
		h.workflow(1, "forward: {"+strings.Replace(to.yaml(), ".rows", ".none", 1)+"}")
		h.weir(1, "run", "no such topic", "create it or correct its name")
		h.workflow(1, "forward: {"+to.yaml()+"}")
		h.weir(1, "run", "raise its max.message.bytes")
		_, err := to.Admin.AlterTopicConfigs(h.Context(), []kadm.AlterConfig{{Name: "max.message.bytes", Value: new("4000000")}}, to.name)
		h.Must(err)
		to.Settle(h)
		h.weir(0, "run")
		var ids []string
		h.Until(func() error {
			ids = append(ids, to.take()...)
			return eachOnce(ids, 2)
		})
	})
}
