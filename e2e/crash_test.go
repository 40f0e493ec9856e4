package e2e

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"example.com/weir/internal/testkit"

	"example.com/weir/internal/testkit/rig"
	"example.com/weir/internal/testkit/workload"
)

var kafkaKills = flag.Int("kills", 10, "how often to kill -9 each kind of process on Kafka")

// crashes kills processes at seeded moments, and watches the output meanwhile.
type crashes struct {
	*usage
	random    *rand.Rand
	span      time.Duration // about as long as a batch takes
	published map[string]string
}

func newCrashes(h *harness, seed uint64) *crashes {
	c := &crashes{
		usage:     newUsage(h, 4),
		random:    rand.New(rand.NewPCG(seed, 0)),
		span:      200 * time.Millisecond,
		published: map[string]string{},
	}
	c.Seed = seed
	c.RowsPerFile = 2000
	c.Subscribers = 200
	if seed%2 == 0 {
		c.edit("settle: 0s", "after: delete")
	}
	return c
}

// strike kills victim at a random moment. It reports false, and may have killed
// nothing, if the batch had ended by then.
func (c *crashes) strike(victim, batch *rig.Process) bool {
	struck := false
	select {
	case <-time.After(time.Duration(c.random.Float64() * float64(c.span))):
		struck = victim.Kill()
	case <-batch.Done():
	}
	// The span settles where one moment in eight comes too late, so that the last steps are struck too.
	c.span += c.span / 24
	if !struck {
		c.span -= c.span * 7 / 24
		c.Ends(batch, 0)
	}
	c.checkPublished()
	return struck
}

// checkPublished fails if an output file is not whole, has changed or is gone.
func (c *crashes) checkPublished() {
	c.Helper()
	_, err := workload.Output(c.Path("out"))
	c.Must(err)
	now := map[string]string{}
	for _, path := range c.Published("out") {
		text, err := os.ReadFile(path)
		c.Must(err)
		now[path] = string(text)
	}
	for path, text := range c.published {
		c.Assert(now[path] == text, "%s has changed since it was published", path)
	}
	maps.Copy(c.published, now)
}

// killAndRerun strikes a command that many times. Some of its reruns are struck too.
func (c *crashes) killAndRerun(kills int, program string, args ...string) {
	c.Helper()
	args = append(args, testkit.CommitOften...)
	for kills > 0 {
		c.addFiles(3)
		for again := true; again && kills > 0; again = c.random.IntN(4) == 0 {
			if p := c.Start(program, args...); c.strike(p, p) {
				kills--
			}
		}
		c.Ends(c.Start(program, args...), 0)
		c.checkFinished()
	}
}

func (c *crashes) checkFinished() {
	c.Helper()
	c.checkPublished()
	c.checkExact()
	left, err := os.ReadDir(c.Path("in"))
	c.Must(err)
	testkit.Equal(c, "input files left", len(left), int(c.Seed%2)*c.files)
}

func TestRunSurvivesAHundredKills(t *testing.T) {
	t.Parallel()
	for seed := range uint64(10) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			newCrashes(embedded(t), seed).killAndRerun(10, "weir", "run", workflowFile)
		})
	}
}

func TestRunOnKafkaSurvivesKills(t *testing.T) {
	c := newCrashes(onKafka(t), 1)
	c.span = time.Second
	c.killAndRerun(*kafkaKills, "weir", "run", workflowFile)
}

func TestCollectorSurvivesKills(t *testing.T) {
	c := newCrashes(onKafka(t), 2)
	c.worker("w")
	c.killAndRerun(*kafkaKills, "collector", workflowFile, "--wait")
}

func TestWorkersSurviveKills(t *testing.T) {
	c := newCrashes(onKafka(t), 3)
	c.span = time.Second
	workers := []*node{c.worker("a", testkit.CommitOften...), c.worker("b", testkit.CommitOften...)}
	c.untilEven(4, workers...)
	for kills := 0; kills < *kafkaKills; {
		c.addFiles(3)
		batch := c.Start("collector", append([]string{workflowFile, "--wait"}, testkit.CommitOften...)...)
		i := c.random.IntN(2)
		if c.strike(workers[i].Process, batch) {
			kills++
			if kills%10 == 0 {
				workers[i].emptyFolder() // it is then a stranger, and the group waits out the old session
			}
			workers[i] = c.worker(workers[i].name, testkit.CommitOften...)
		}
		c.Ends(batch, 0)
		c.checkFinished()
	}
}
