package brokers

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/rig"
)

const patience = time.Minute

const properties = `auto.leader.rebalance.enable=false
transactional.id.expiration.ms=1500
transaction.remove.expired.transaction.cleanup.interval.ms=200
`

type cluster struct {
	brokers []string
	admin   *kadm.Client
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOnTwoBrokers(t *testing.T) {
	testkit.Brokers(t) // they are not used, but say that Kafka can run here
	c := start(t)
	t.Run("reads follow a new leader", c.readsFollowANewLeader)
	t.Run("work goes on after transactional ids expire", c.workGoesOnAfterIDsExpire)
}

func start(t *testing.T) *cluster {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "properties"), []byte(properties), 0o600))
	env := []string{
		fmt.Sprint("WEIR_KAFKA_PORT=", testkit.FreePorts(t)), "WEIR_KAFKA_DIR=" + dir,
		"WEIR_KAFKA_PROPERTIES=" + filepath.Join(dir, "properties"),
		"JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1", // starts sooner
	}
	script := func(args ...string) *rig.Process {
		return rig.Start(context.WithoutCancel(t.Context()), dir, env, filepath.Join(rig.Root(), "scripts", "kafka"), args...)
	}
	t.Cleanup(func() { must(t, script("stop").Succeed()) })
	starting := script("start", "2")
	must(t, starting.Succeed())

	c := &cluster{brokers: strings.Split(strings.TrimSpace(starting.Stdout.String()), ",")}
	client, err := kgo.NewClient(kgo.SeedBrokers(c.brokers...), kgo.MetadataMinAge(10*time.Millisecond))
	must(t, err)
	t.Cleanup(client.Close)
	c.admin = kadm.NewClient(client)
	return c
}
