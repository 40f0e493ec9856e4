package destinations

import (
	"testing"
)

func TestANullKeyToACompactedTopicStopsWithAWayOn(t *testing.T) {
	onEachCluster(t, func(s *site, to *topic) {
		compacted := *to
		compacted.name += "-compacted"
		_, err := to.Admin.CreateTopic(s.Context(), 1, 1, map[string]*string{"cleanup.policy": new("compact")}, compacted.name)
		must(s, err)
		s.Write("in/a.csv", "id,amount\n0,1\n1,\n")
		s.workflow(1, "forward: {"+compacted.yaml()+", key: amount}")
		s.weir(1, "run", "topic "+compacted.name+" refuses a message with no key", "INVALID_RECORD", "a topic that is not compacted")

		s.workflow(1, "forward: {"+to.yaml()+", key: amount}")
		s.weir(0, "run")
		var ids []string
		s.until(func() error {
			ids = append(ids, to.take()...)
			return eachOnce(ids, 2)
		})
	})
}
