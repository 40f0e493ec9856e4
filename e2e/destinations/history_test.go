package destinations

import (
	"testing"

	"example.com/weir/internal/testkit"
)

func TestALostStateIsFoundOutAtEveryDestination(t *testing.T) {
	for name, open := range filePlaces {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			to := open(t)
			h.workflow(2, `forward: {`+to.yaml()+`, name: "cdr-{partition}-{seq}"}`)
			h.addRows(5)
			h.weir(0, "run")
			h.RemoveAll(".weir")
			h.addRows(5)
			h.weir(1, "run", "has no state here", "-b000001.manifest")
			h.weir(0, "adopt", "took 1 file of 1 batch")
			h.weir(0, "run")
			testkit.Must(t, eachOnce(to.take(), 10))
		})
	}
}
