package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const neighbour = "name: neighbour\npartition: {max_scale_factor: 1}\ncollect: {from: other, settle: 0s}\n" +
	"forward: {to: other-out}\n"

// untilShown waits for the API's account of the workflow, and the node's metrics, to have some phrases.
func (u *usage) untilShown(n *node, metric string, phrases ...string) {
	u.Helper()
	u.until(func() error {
		_, metrics := u.get(n.metricsURL(), "look")
		_, standing := u.get(strings.TrimSuffix(n.metricsURL(), "/metrics")+"/api/v1/workflows/usage", "look")
		return says(metrics+standing, append(phrases, metric)...)
	})
}

func TestAServerOutlastsAWorkflowThatCannotWrite(t *testing.T) {
	t.Parallel()
	for blocked, problem := range map[string]string{"out": "output folder", "out/.manifests": "audit.manifests"} {
		t.Run(blocked, func(t *testing.T) {
			u := newUsage(embedded(t), 2)
			u.env = append(u.env, "WEIR_OBSERVER_TOKEN=look", "WEIR_LISTEN=:0")
			u.addFiles(1)
			u.write(blocked, "a file is in the way")
			u.write("neighbour.yaml", neighbour)
			u.write("other/.keep", "")
			server := u.startNode("weir serve neighbour.yaml", "n")
			u.untilShown(server, `weir_stuck{cause="output",workflow="usage"} 1`,
				`"state":"stuck"`, "is failing: "+problem)
			u.must(says(u.weir("status", workflowFile, "--data", "n"), "Stuck", problem))

			u.write("other/a.csv", "n\n1\n")
			u.until(func() error {
				found, _ := filepath.Glob(u.path("other-out/*.csv"))
				return expect(len(found) == 1, "the other workflow has published %q", found)
			})

			u.must(os.Remove(u.path(blocked)))
			u.untilExact()
			u.untilShown(server, `weir_stuck{cause="output",workflow="usage"} 0`, `"problems":[]`)
			server.stop()
		})
	}
}

func TestAWorkerOutlastsAnOutputThatCannotBeWritten(t *testing.T) {
	u := newUsage(onKafka(t), 2)
	u.addFiles(1)
	u.write("out", "a file is in the way")
	u.collect()
	worker := u.worker("a", "--listen", ":0", "--observer-token", "look")
	u.untilShown(worker, `weir_stuck{cause="output",workflow="usage"} 1`,
		`"state":"stuck"`, "is failing: output folder")
	u.must(says(worker.in(u.status()).Trouble, "output folder"))
	u.must(os.Remove(u.path("out")))
	u.untilExact()
	u.untilShown(worker, `weir_stuck{cause="output",workflow="usage"} 0`)
	worker.stop()
}

// The collector publishes manifests, and after a failure there it must be opened again.
func TestAWatcherOutlastsAManifestWhoseNameIsTaken(t *testing.T) {
	u := newUsage(embedded(t), 2)
	u.env = append(u.env, "WEIR_OBSERVER_TOKEN=look", "WEIR_LISTEN=:0")
	u.addBatch(1, u.run, "--data", "n")
	first, _ := filepath.Glob(u.path("out/.manifests/*.manifest"))
	taken := strings.Replace(first[0], "-b000001", "-b000002", 1)
	u.must(os.Mkdir(taken, 0o777))
	u.addFiles(1)
	watcher := u.startNode("weir run", "n", "--watch")
	u.untilShown(watcher, "weir_stuck", `"state":"stuck"`, "The collector on", filepath.Base(taken))
	u.must(os.Remove(taken))
	u.until(func() error {
		_, err := os.ReadFile(taken)
		return err
	})
	u.checkExact()
	watcher.stop()
}
