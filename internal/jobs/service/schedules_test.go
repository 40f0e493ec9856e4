package service_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/testkit"
)

const scheduledQueues = `
queues:
  standard: {partitions: 1}
  a: {handler: note, partitions: 2}
  b: {handler: note, partitions: 2, lock: {argument: customer}}
schedules:
  yearly: {cron: "0 0 1 1 *", queue: a}
`

var scheduleStart = time.Date(2030, 3, 1, 0, 10, 0, 0, time.UTC)

// awaitTicks waits until jobs have run for just these hours of the first day, each once.
func (d *deployment) awaitTicks(hours ...int) {
	d.Helper()
	var want []string
	for _, hour := range hours {
		want = append(want, fmt.Sprintf("s@2030-03-01T%02d:00:00Z", hour))
	}
	testkit.Eventually(d, "ticks", func() string { return strings.Join(slices.Sorted(slices.Values(d.notes.All())), " ") },
		strings.Join(want, " "))
}

func TestEachTickMakesOneJobThroughRestartsPausesAndEdits(t *testing.T) {
	onEvery(t, scheduledQueues, func(d *deployment) {
		ctx := d.Context()
		d.clock.Set(scheduleStart)
		d.Must(d.SetSchedule(ctx, "s", "{cron: '@hourly', queue: a, overlap: queue, missed: all}", "ana"))
		d.restart()
		d.clock.Advance(2 * time.Hour) // with no worker
		stop := d.work()
		if !d.IsEmbedded() {
			d.Go(d.open("b").Work)
		}
		d.awaitTicks(1, 2)

		d.Must(d.PauseSchedule(ctx, "s", true, "ana", "stocktaking"))
		d.clock.Advance(2 * time.Hour)
		d.Must(d.PauseSchedule(ctx, "s", false, "ana", ""))
		d.clock.Advance(time.Hour)
		d.awaitTicks(1, 2, 5)

		// Each edit takes it to another queue or key, just as a tick is due.
		for customer := range 4 {
			d.clock.Advance(time.Hour)
			edit := fmt.Sprintf(`{"queue": %q, "args": {"customer": %d}}`, []string{"b", "b", "a", "b"}[customer], customer)
			d.Must(d.EditSchedule(ctx, "s", edit, "ben"))
		}
		d.clock.Advance(time.Hour)
		d.awaitTicks(1, 2, 5, 6, 7, 8, 9, 10)
		changes, err := d.Changes(ctx, "a")
		d.Must(err)
		testkit.Equal(d, "the last change to a", changes[0].Action+" "+changes[0].Schedule+" "+changes[0].By, "remove s ben")

		d.Must(d.EditSchedule(ctx, "s", "{cron: '0 */3 * * *'}", "ben"))
		d.clock.Advance(2 * time.Hour)
		d.awaitTicks(1, 2, 5, 6, 7, 8, 9, 10, 12)

		d.Must(d.DeleteSchedule(ctx, "s", "ben"))
		d.clock.Advance(6 * time.Hour)
		testkit.Equal(d, "schedules of b", len(d.status("b").Schedules), 0)
		stop()
		d.awaitTicks(1, 2, 5, 6, 7, 8, 9, 10, 12)
	})
}

func TestASchedulesJobCanBeRunNowAndOneFromAFileOnlyPaused(t *testing.T) {
	d := &deployment{Harness: testkit.Embedded(t)}
	d.Write("queues.yaml", scheduledQueues)
	d.Client = d.open("a")
	ctx := d.Context()
	d.refuses("setting", d.SetSchedule(ctx, "yearly", "{cron: '@daily', queue: a}", "ana"), errs.ErrConflict)
	d.refuses("deleting", d.DeleteSchedule(ctx, "yearly", "ana"), errs.ErrConflict)
	d.refuses("editing none", d.EditSchedule(ctx, "none", "{label: x}", "ana"), errs.ErrNotFound)
	d.refuses("pausing none", d.PauseSchedule(ctx, "none", true, "ana", ""), errs.ErrNotFound)
	for _, settings := range []string{"", "{queue: a}", "{cron: '@daily', queue: c}", "{cron: '@daily', queue: b}", "{cron: '@daily'}"} {
		d.refuses(settings, d.SetSchedule(ctx, "s", settings, "ana"), errs.ErrInvalid)
	}

	d.Must(d.PauseSchedule(ctx, "yearly", true, "ana", ""))
	for _, key := range []string{"one", "one", "", ""} {
		_, err := d.RunSchedule(ctx, "yearly", key, "ana")
		d.Must(err)
	}
	d.awaitCounts("a", machine.Counts{Ready: 3})

	d.Must(d.SetSchedule(ctx, "s", `{"cron": "@daily", "queue": "a", "args": ["\ud83d\ude00", "\\ud83d\\ude00", 12345678901234567890.10]}`, "ana"))
	s, err := d.Schedule(ctx, "s")
	d.Must(err)
	testkit.Equal(d, "arguments", string(s.Args), `["😀","\\ud83d\\ude00",12345678901234567890.10]`)
}

func TestAScheduleThatDoesNotFitItsQueueForAWhileRepeatsNoTick(t *testing.T) {
	d := &deployment{Harness: testkit.Embedded(t)}
	d.Write("queues.yaml", "queues:\n  standard: {partitions: 1}\n")
	d.Client = d.open("a")
	ctx := d.Context()
	d.clock.Set(scheduleStart)
	d.Must(d.Create(ctx, "a", "{handler: note, partitions: 1, history: 1m}", "ana"))
	d.Must(d.SetSchedule(ctx, "s", "{cron: '@hourly', queue: a, overlap: queue, missed: all}", "ana"))
	d.work()
	d.clock.Advance(3 * time.Hour)
	d.awaitCounts("a", machine.Counts{Done: 3, Succeeded: 3})
	d.clock.Advance(10 * time.Minute)
	d.awaitCounts("a", machine.Counts{Succeeded: 3}) // so that their ids no longer keep them from running again

	d.Must(d.Change(ctx, "a", "{lock: {argument: customer}}", "ana"))
	d.add(machine.Job{Queue: "a", Args: []byte(`{"customer":1}`), RunAt: scheduleStart.AddDate(1, 0, 0)})
	d.awaitCounts("a", machine.Counts{Delayed: 1, Succeeded: 3})
	d.Must(d.Change(ctx, "a", "{lock: null}", "ana"))
	testkit.Eventually(d, "the schedules", func() int { return len(d.status("a").Schedules) }, 1)
	d.clock.Advance(time.Hour)
	d.awaitTicks(1, 2, 3, 4)
}

func TestAJobFromRunNowCanBeMoved(t *testing.T) {
	d := &deployment{Harness: testkit.Embedded(t)}
	d.Write("queues.yaml", scheduledQueues)
	d.Client = d.open("a")
	id, err := d.RunSchedule(d.Context(), "yearly", "", "ana")
	d.Must(err)
	d.Must(d.Create(d.Context(), "c", "{handler: note}", "ana"))
	_, err = d.Act(d.Context(), "a", machine.Filter{ID: id}, machine.Action{Verb: machine.Move}, "c")
	d.Must(err)
	d.awaitCounts("c", machine.Counts{Ready: 1})
}
