package doctor

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/weir/internal/connect/client"
	"example.com/weir/internal/storage/backend"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/internal/storage/txlog/kafka"
	"example.com/weir/profiles"
)

// topics checks the rights to names that start with base, and those of the expected topics that exist.
func (e *examiner) topics(ctx context.Context, base string, expected func(existing map[string]int) []txlog.Topic) {
	ailments, err := e.cluster.ExamineRights(ctx, base, e.Node.SessionTimeout)
	e.noteAilments("permissions", "all that a run needs on "+base+"*", ailments, err)
	existing, err := e.cluster.Topics(ctx, base)
	if err != nil {
		e.check("topics "+base+"*", "", err)
		return
	}
	sound := 0
	for _, t := range expected(existing) {
		if existing[t.Name] == 0 {
			continue
		}
		ailments, err := e.cluster.ExamineTopic(ctx, t)
		e.noteAilments("topic "+t.Name, "", ailments, err)
		if err == nil && ailments.Problems == nil {
			sound++
		}
	}
	if len(existing) == 0 {
		e.report(Finding{OK, "topics " + base + "*", "none yet; the first run creates them"})
	} else if sound > 0 {
		e.report(Finding{OK, "topics " + base + "*", fmt.Sprintf("%d have safe settings", sound)})
	}
}

// foreignTopic checks a topic to read, or with the start of the names that keep the progress, one to write.
func (e *examiner) foreignTopic(ctx context.Context, subject string, r *profiles.Remote, progress string) {
	cluster := e.cluster
	explain := func(err error) error { return err }
	switch {
	case r.Kafka.Brokers != nil:
		config := client.KafkaConfig(r.Kafka)
		config.Logger = e.Logger
		config.Patience = min(config.Patience, patience)
		explain = client.ExplainKafka
		var err error
		if cluster, err = kafka.Open(ctx, config); err != nil {
			e.check(subject, "", explain(err))
			return
		}
		defer func() { _ = cluster.Close() }() // it has no cache
		if progress != "" {
			ailments, err := cluster.ExamineRights(ctx, progress, 0)
			e.noteAilments(subject, "", ailments, explain(err))
		}
	case !backend.OnKafka(e.Options):
		e.check(subject, "", errors.New("the address names no brokers; write kafka://HOST:PORT/"+r.Path+", or pass --brokers"))
		return
	case cluster == nil:
		return
	}
	needed := []kmsg.ACLOperation{kmsg.ACLOperationRead}
	well := "can be read"
	if progress != "" {
		needed = []kmsg.ACLOperation{kmsg.ACLOperationWrite, kmsg.ACLOperationDescribeConfigs}
		well = "can be written"
	}
	lacks, err := cluster.Lacks(ctx, r.Path, needed...)
	if errors.Is(err, txlog.ErrNoTopic) {
		err = errors.New("there is no such topic; create it, or correct its name")
	} else if lacks != nil {
		err = fmt.Errorf("grant this user %s on the topic", strings.Join(lacks, " and "))
	}
	e.check(subject, well, explain(err))
}
