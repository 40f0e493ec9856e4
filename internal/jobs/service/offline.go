package service

import (
	"context"

	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/storage/txlog/embedded"
)

// EachLarge visits the jobs whose arguments are in the repository, in a log that nothing works on.
func EachLarge(ctx context.Context, log *embedded.Log, visit func(*machine.Job) error) error {
	base := TopicBase("weir")
	topics, err := log.Topics(ctx, base)
	if err != nil {
		return err
	}
	for topic, partitions := range topics {
		t, ok := parseTopic(base, topic)
		state := topicName(base, t.queue, stateSuffix, t.generation)
		if !ok || t.suffix != commandsSuffix || topics[state] == 0 { // a move leaves an empty stream behind
			continue
		}
		named := func(j *machine.Job) error {
			j.Queue = t.queue
			return visit(j)
		}
		for partition := range partitions {
			if err := eachLargeStored(ctx, log, state, partition, named); err != nil {
				return err
			}
			if err := eachLargeArriving(log, topic, partition, named); err != nil {
				return err
			}
		}
	}
	return nil
}

// eachLargeStored visits the jobs with large messages in one partition's table.
func eachLargeStored(
	ctx context.Context, log *embedded.Log, table string, partition int, visit func(*machine.Job) error,
) error {
	view, err := log.View(ctx, table, partition)
	if err != nil {
		return err
	}
	defer view.Close()
	return machine.EachLarge(view, visit)
}

// eachLargeArriving visits the jobs with large messages that were acknowledged, and that their
// partition has yet to take in.
func eachLargeArriving(log *embedded.Log, stream string, partition int, visit func(*machine.Job) error) error {
	return log.Unread(stream, partition, func(message []byte) error {
		var c machine.Command
		if err := c.Unmarshal(message); err != nil {
			return err
		}
		for i := range c.Jobs {
			if c.Jobs[i].Large.Name == "" {
				continue
			}
			if err := visit(&c.Jobs[i]); err != nil {
				return err
			}
		}
		return nil
	})
}
