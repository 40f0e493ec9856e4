package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"example.com/weir/internal/testkit"

	"example.com/weir/internal/testkit/rig"
)

// One shell runs the tutorial's commands. Each line of the output shown under
// them must be in what they print, where ... stands for any text.
func TestTheTutorial(t *testing.T) {
	onBoth(t, func(h *harness) {
		page := h.Read(filepath.Join(rig.Root(), "docs", "guide", "tutorial.md"))
		if h.IsEmbedded() {
			page, _, _ = strings.Cut(page, "## A cluster")
		} else { // the tests' cluster stands for a new one
			h.Write("scripts/kafka", "#!/bin/sh\necho "+strings.Join(h.Cluster.Brokers, ","))
			h.Must(os.Chmod(h.Path("scripts/kafka"), 0o777))
		}
		const marker = "== next step\n"
		steps := regexp.MustCompile("(?ms)^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```)?").FindAllStringSubmatch(page, -1)
		// A job can end between being listed and being killed, which is no failure.
		script := fmt.Sprintf("PATH=%q:$PATH; unset WEIR_BROKERS; exec 2>&1\n", testkit.Programs(h)) +
			`trap 'status=$?; [ $status = 3 ] || exit $status' ERR; trap 'jobs -p | xargs -r kill || true' EXIT` + "\n"
		for _, step := range steps {
			script += step[1] + "echo " + marker
		}
		shell := h.StartAt("bash", "-c", script)
		status := h.Wait(shell)
		printed := strings.Split(shell.Stdout.String(), marker)
		h.Assert(len(steps) > 5, "the tutorial has only %d steps", len(steps))
		h.Assert(status == 0, "exit status %d in step %d:\n%s", status, len(printed), printed[len(printed)-1])
		for i, step := range steps {
			for line := range strings.Lines(step[2]) {
				pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.Join(strings.Fields(line), " ")), `\.\.\.`, ".*")
				if !regexp.MustCompile(strings.ReplaceAll(pattern, " ", " +")).MatchString(printed[i]) {
					h.Errorf("%q is not in what this prints:\n%s\n%s", line, step[1], printed[i])
				}
			}
		}
	})
}
