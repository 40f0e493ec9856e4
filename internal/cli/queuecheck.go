package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"example.com/weir/profiles"
)

// describeQueues is `weir check` for a queue file.
func describeQueues(out io.Writer, file string) error {
	all, err := profiles.LoadQueues(file)
	if err != nil {
		return err
	}
	var t table
	t.row("QUEUE", "HANDLER", "PARTITIONS", "THREADS", "ATTEMPTS", "TIMEOUT", "RATE")
	for _, name := range slices.Sorted(maps.Keys(all.Queues)) {
		q, handler := all.Queues[name], "named by each job"
		switch h := all.Handlers[q.Handler]; {
		case q.Virtual:
			handler = "outside consumers"
		case h != nil && h.Exec != nil:
			handler = "the command " + h.Exec[0]
		case h != nil && h.Secret != "":
			handler = "HTTP, signed"
		case h != nil:
			handler = "HTTP, with no secret to sign by"
		case q.Handler != "":
			handler = "the Go handler " + q.Handler
		}
		t.row(name, handler, q.Partitions, q.Threads, q.MaxAttempts, q.Timeout, describeRates(q.Rate, q.RatePerKey))
	}
	_, err = io.WriteString(out, t.String())
	for _, name := range slices.Sorted(maps.Keys(all.Queues)) {
		printQueueLinks(out, all.Queues[name])
	}
	for _, s := range all.Schedules {
		fmt.Fprintf(out, "schedule %s: %s, to %s, next at %s\n",
			s.Name, s.Spec, s.Queue, s.Next(time.Now()).Format(time.RFC3339))
	}
	return err
}

// printQueueLinks says what a queue's jobs depend on beyond the table, and where its logs go.
func printQueueLinks(out io.Writer, q *profiles.Queue) {
	if q.LockGroup != "" {
		fmt.Fprintf(out, "queue %s: keys take turns in the lock group %s\n", q.Name, q.LockGroup)
	}
	if q.DueArgument != "" {
		fmt.Fprintf(out, "queue %s: a job is due at its argument %s\n", q.Name, q.DueArgument)
	}
	for _, log := range slices.Sorted(maps.Keys(q.Logs)) {
		fmt.Fprintf(out, "queue %s: the %s log goes to %s\n", q.Name, log, q.Logs[log].Place())
	}
}

func describeRates(rate, perKey string) string {
	switch {
	case perKey == "":
		return cmp.Or(rate, "-")
	case rate == "":
		return perKey + " a key"
	}
	return rate + ", " + perKey + " a key"
}
