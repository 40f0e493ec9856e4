package destinations

import (
	"os"
	"path/filepath"
	"testing"
)

func TestALostStateIsFoundOutAtEveryDestination(t *testing.T) {
	for name, open := range filePlaces {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			to := open(t)
			s.workflow(2, `forward: {`+to.yaml()+`, name: "cdr-{partition}-{seq}"}`)
			s.addRows(5)
			s.weir(0, "run")
			must(t, os.RemoveAll(filepath.Join(s.dir, ".weir")))
			s.addRows(5)
			s.weir(1, "run", "has no state here", "-b000001.manifest")
			s.weir(0, "adopt", "took 1 file of 1 batch")
			s.weir(0, "run")
			must(t, eachOnce(to.take(), 10))
		})
	}
}
