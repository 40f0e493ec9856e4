package monitor

import (
	"github.com/prometheus/client_golang/prometheus"

	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/jobs/service"
)

var (
	queueJobs = prometheus.NewDesc("weir_queue_jobs", "Jobs in the partitions that this node owns.",
		[]string{"queue", "state"}, nil)
	queueAttempts = prometheus.NewDesc("weir_queue_attempts", "Attempts so far in the partitions that this node owns.",
		[]string{"queue", "outcome"}, nil)
	queueWaiting = prometheus.NewDesc("weir_queue_waiting_jobs",
		"Jobs that could start now, given a thread, in the partitions that this node owns.", []string{"queue"}, nil)
	spoolBytes = prometheus.NewDesc("weir_spool_bytes", "Jobs on this node's disk that wait for the log.", nil, nil)
)

type queueCollector struct{ *service.Service }

// Describe sends nothing, as queues come and go.
func (queueCollector) Describe(chan<- *prometheus.Desc) {}

func (c queueCollector) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value int64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	gauge(spoolBytes, c.Spooled())
	for queue, waiting := range c.Waiting() {
		gauge(queueWaiting, waiting, queue)
	}
	for queue, n := range c.Local() {
		for state, count := range map[machine.State]int64{
			machine.Delayed:   n.Delayed,
			machine.Ready:     n.Ready,
			machine.Running:   n.Running,
			machine.Retrying:  n.Retrying,
			machine.Done:      n.Done,
			machine.Broken:    n.Broken,
			machine.Cancelled: n.Cancelled,
		} {
			gauge(queueJobs, count, queue, string(state))
		}
		gauge(queueAttempts, n.Succeeded, queue, "succeeded")
		gauge(queueAttempts, n.Failed, queue, "failed")
	}
}
