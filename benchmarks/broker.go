package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"github.com/twmb/franz-go/pkg/kadm"

	"example.com/weir/internal/testkit/rig"
)

// broker is a cluster of one, whose CPU and disk can be charged to a trial.
type broker struct {
	*cluster
	process procfs.Proc
}

func (b *bench) withBroker(ctx context.Context, properties string, use func(*broker) error) error {
	// Deleted files go at once, not a minute later in another system's time.
	return b.withCluster(ctx, 1, nil, "log.segment.delete.delay.ms=0\n"+properties, func(c *cluster) error {
		text, err := os.ReadFile(b.path("kafka", "1", "pid"))
		if err != nil {
			return err
		}
		pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
		process, processErr := procfs.NewProc(pid)
		if err := errors.Join(err, processErr); err != nil {
			return err
		}
		return use(&broker{c, process})
	})
}

// charge adds the broker's share to the figures of run, and leaves the broker empty and idle.
func (k *broker) charge(ctx context.Context, run func() (figures, error)) (figures, error) {
	before, beforeErr := k.cpu()
	f, err := run()
	after, afterErr := k.cpu()
	if err := errors.Join(err, beforeErr, afterErr); err != nil {
		return f, err
	}
	f.brokerCPU = after - before
	f.CPU += f.brokerCPU
	sizes, err := k.topicBytes(ctx)
	for topic, bytes := range sizes {
		f.storedBytes += bytes
		_, deleteErr := k.admin.DeleteTopic(ctx, topic)
		err = errors.Join(err, deleteErr)
	}
	return f, errors.Join(err, k.awaitIdle(ctx))
}

func (k *broker) cpu() (time.Duration, error) {
	stat, err := k.process.Stat()
	return time.Duration(stat.CPUTime() * float64(time.Second)), err
}

func (k *broker) awaitIdle(ctx context.Context) error {
	const span = 300 * time.Millisecond
	return rig.Until(ctx, patience, func() error {
		before, beforeErr := k.cpu()
		err := sleep(ctx, span)
		after, afterErr := k.cpu()
		if after-before > span/10 {
			err = fmt.Errorf("the broker used %s of CPU in %s with nothing to do", after-before, span)
		}
		return errors.Join(err, beforeErr, afterErr)
	})
}

// topicBytes returns the size of each topic's segments, but for Kafka's own topics.
func (k *broker) topicBytes(ctx context.Context) (map[string]int64, error) {
	dirs, err := k.admin.DescribeAllLogDirs(ctx, nil)
	sizes := map[string]int64{}
	dirs.Each(func(dir kadm.DescribedLogDir) {
		err = errors.Join(err, dir.Err)
		dir.Topics.Each(func(p kadm.DescribedLogDirPartition) {
			if !strings.HasPrefix(p.Topic, "__") {
				sizes[p.Topic] += p.Size
			}
		})
	})
	return sizes, err
}
