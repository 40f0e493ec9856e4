package destinations

import (
	"testing"
)

func TestANullKeyToACompactedTopicStopsWithAWayOn(t *testing.T) {
	onEachCluster(t, func(h *harness, to *topic) {
		compacted := *to
		compacted.name += "-compacted"
		_, err := to.Admin.CreateTopic(h.Context(), 1, 1, map[string]*string{"cleanup.policy": new("compact")}, compacted.name)
		h.Must(err)
		to.Settle(h)
		h.Write("in/a.csv", "id,amount\n0,1\n1,\n")
		h.workflow(1, "forward: {"+compacted.yaml()+", key: amount}")
		h.weir(1, "run", "topic "+compacted.name+" refuses a message with no key", "INVALID_RECORD", "a topic that is not compacted")

		h.workflow(1, "forward: {"+to.yaml()+", key: amount}")
		h.weir(0, "run")
		var ids []string
		h.Until(func() error {
			ids = append(ids, to.take()...)
			return eachOnce(ids, 2)
		})
	})
}
