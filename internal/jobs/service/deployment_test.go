package service_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"example.com/weir/internal/base/secret"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/jobs/service"
	"example.com/weir/internal/storage/backend"
	"example.com/weir/internal/testkit"
)

// deployment is a queue file on one of the back ends, with a clock. Its handler, note, notes each job's id.
type deployment struct {
	*testkit.Harness
	*service.Client // the first
	clock           testkit.Clock
	notes           testkit.Notes
	handle          func(*machine.Job) // if set, in place of noting
}

func onEvery(t *testing.T, file string, test func(*deployment)) {
	testkit.OnEvery(t, func(h *testkit.Harness) {
		d := &deployment{Harness: h}
		h.Write("queues.yaml", file)
		d.Client = d.open("a")
		test(d)
	})
}

func (d *deployment) open(data string) *service.Client {
	o := backend.Options{
		Data: d.Path(data), Now: d.clock.Now, Database: secret.Text(d.Cluster.Database),
		Kafka: backend.Kafka{Brokers: d.Cluster.Brokers, TopicPrefix: d.Cluster.Prefix},
	}
	c, err := service.Open(d.Context(), o, d.Path("queues.yaml"))
	d.Must(err)
	d.Cleanup(func() { d.Must(c.Close()) })
	d.Must(c.Register(service.Code{Name: "note", Handler: func(_ context.Context, j *machine.Job) error {
		if d.handle != nil {
			d.handle(j)
		} else {
			d.notes.Add(j.ID)
		}
		return nil
	}}))
	return c
}

// restart closes the first client, and opens it again.
func (d *deployment) restart() {
	d.Must(d.Close())
	d.Client = d.open("a")
}

// work runs jobs on the first client.
func (d *deployment) work() (stop func()) { return d.Go(d.Work) }

func (d *deployment) add(jobs ...machine.Job) {
	d.Helper()
	d.Must(d.Enqueue(d.Context(), jobs))
}

func (d *deployment) status(queue string) service.Status {
	d.Helper()
	status, err := d.Status(d.Context(), queue)
	d.Must(err)
	return status
}

func (d *deployment) awaitCounts(queue string, want machine.Counts) {
	d.Helper()
	testkit.Eventually(d, fmt.Sprint("the counts of ", queue), func() machine.Counts { return d.status(queue).Counts }, want)
}

func (d *deployment) refuses(what string, err, class error) {
	d.Helper()
	d.Assert(errors.Is(err, class), "%s: got %v, want %v", what, err, class)
}
