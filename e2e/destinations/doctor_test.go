package destinations

import (
	"regexp"
	"testing"
)

func TestDoctorTriesFilePlacesAndLeavesNothing(t *testing.T) {
	t.Parallel()
	for name, open := range filePlaces {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			to := open(t)
			h.addRows(1)
			h.workflow(1, "forward: {"+to.yaml()+"}")
			h.weir(0, "doctor", "out: can be written")
			if left := append(to.server.Names(), to.leftovers()...); len(left) > 0 {
				t.Errorf("it left %v", left)
			}
			wrong := regexp.MustCompile(`secret_key: "?`).ReplaceAllString(to.yaml(), "${0}x")
			advice := "check s3.secret_key"
			if to.bucket == nil {
				to.server.Write("out", "a file in the folder's place")
				advice = "must be able to write"
			}
			h.workflow(1, "forward: {"+wrong+"}")
			h.weir(1, "doctor", "problem  destination", advice)
		})
	}
}

func TestDoctorLooksForATopic(t *testing.T) {
	onEachCluster(t, func(h *harness, to *topic) {
		h.addRows(1)
		h.workflow(1, "forward: {"+to.yaml()+"}")
		h.weir(0, "doctor", ".rows: can be written")
		to.name += "-missing"
		h.workflow(1, "forward: {"+to.yaml()+"}")
		h.weir(1, "doctor", "there is no such topic")
	})
}
