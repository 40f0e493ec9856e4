package doctor

import (
	"context"
	"maps"
	"slices"

	"example.com/weir/internal/connect/client"
	"example.com/weir/internal/connect/database"
	"example.com/weir/profiles"
)

// outside checks the outboxes and the queues on SQS. It makes no table, and neither sends nor receives.
func (e *examiner) outside(ctx context.Context, config *profiles.Queues) {
	for _, r := range config.Outboxes {
		outbox := database.OpenOutbox(r.Database)
		e.check("the outbox in "+r.Root+r.Path, "can be used", outbox.Check(ctx))
		outbox.Close()
	}
	for _, name := range slices.Sorted(maps.Keys(config.Queues)) {
		e.sqs(ctx, "the source of queue "+name, config.Queues[name].From)
	}
	for _, name := range slices.Sorted(maps.Keys(config.Handlers)) {
		e.sqs(ctx, "handler "+name, config.Handlers[name].SQS)
	}
}

func (e *examiner) sqs(ctx context.Context, subject string, settings *profiles.SQS) {
	if settings == nil {
		return
	}
	queue, err := client.NewSQS(settings, 0)
	if err == nil {
		err = queue.Check(ctx)
		queue.Close()
	}
	e.check(subject+", "+settings.String(), "is there", err)
}
