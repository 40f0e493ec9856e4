package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/weir/internal/testkit"
)

const neighbour = "name: neighbour\npartition: {max_scale_factor: 1}\ncollect: {from: other, settle: 0s}\n" +
	"forward: {to: other-out}\n"

// untilShown waits for the API's account of the workflow, and the node's metrics, to have some phrases.
func (u *usage) untilShown(n *node, metric string, phrases ...string) {
	u.Helper()
	u.Until(func() error {
		_, metrics := u.get(n.metricsURL(), "look")
		_, status := u.get(strings.TrimSuffix(n.metricsURL(), "/metrics")+"/api/v1/workflows/usage", "look")
		return testkit.Contains(metrics+status, append(phrases, metric)...)
	})
}

func TestAServerOutlastsAWorkflowThatCannotWrite(t *testing.T) {
	t.Parallel()
	for blocked, problem := range map[string]string{"out": "output folder", "out/.manifests": "audit.manifests"} {
		t.Run(blocked, func(t *testing.T) {
			u := newUsage(embedded(t), 2)
			u.Env = append(u.Env, "WEIR_OBSERVER_TOKEN=look", "WEIR_LISTEN=:0")
			u.addFiles(1)
			u.Write(blocked, "a file is in the way")
			u.Write("neighbour.yaml", neighbour)
			u.Write("other/.keep", "")
			server := u.startNode("weir serve neighbour.yaml", "n")
			u.untilShown(server, `weir_stuck{cause="output",workflow="usage"} 1`,
				`"state":"stuck"`, "is failing: "+problem)
			testkit.MustContain(u, u.Weir("status", workflowFile, "--data", "n"), "Stuck", problem)

			u.Write("other/a.csv", "n\n1\n")
			u.Until(func() error {
				found := u.Glob("other-out/*.csv")
				return testkit.Expect(len(found) == 1, "the other workflow has published %q", found)
			})

			u.Remove(blocked)
			u.untilExact()
			u.untilShown(server, `weir_stuck{cause="output",workflow="usage"} 0`, `"problems":[]`)
			server.stop()
		})
	}
}

func TestAWorkerOutlastsAnOutputThatCannotBeWritten(t *testing.T) {
	u := newUsage(onKafka(t), 2)
	u.addFiles(1)
	u.Write("out", "a file is in the way")
	u.collect()
	worker := u.worker("a", "--listen", ":0", "--observer-token", "look")
	u.untilShown(worker, `weir_stuck{cause="output",workflow="usage"} 1`,
		`"state":"stuck"`, "is failing: output folder")
	testkit.MustContain(u, worker.in(u.status()).Trouble, "output folder")
	u.Remove("out")
	u.untilExact()
	u.untilShown(worker, `weir_stuck{cause="output",workflow="usage"} 0`)
	worker.stop()
}

// The collector publishes manifests, and after a failure there it must be opened again.
func TestAWatcherOutlastsAManifestWhoseNameIsTaken(t *testing.T) {
	u := newUsage(embedded(t), 2)
	u.Env = append(u.Env, "WEIR_OBSERVER_TOKEN=look", "WEIR_LISTEN=:0")
	u.addBatch(1, u.run, "--data", "n")
	first := u.Glob("out/.manifests/*.manifest")
	taken := strings.Replace(first[0], "-b000001", "-b000002", 1)
	u.Must(os.Mkdir(taken, 0o777))
	u.addFiles(1)
	watcher := u.startNode("weir run", "n", "--watch")
	u.untilShown(watcher, "weir_stuck", `"state":"stuck"`, "The collector on", filepath.Base(taken))
	u.Must(os.Remove(taken))
	u.Until(func() error {
		_, err := os.ReadFile(taken)
		return err
	})
	u.checkExact()
	watcher.stop()
}
