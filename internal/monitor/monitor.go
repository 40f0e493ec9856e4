// Package monitor gives a node's Prometheus metrics.
package monitor

import (
	"net/http"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"example.com/weir/internal/backlog"
	"example.com/weir/internal/cluster"
	"example.com/weir/internal/queues"
)

// Sample is one workflow as a node sees it.
type Sample struct {
	cluster.Work
	Backlog        *backlog.Backlog // nil while it is not known
	DesiredWorkers int
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("weir_"+name, help, append([]string{"workflow"}, labels...), nil)
}

var (
	backlogRecords = describe("backlog_records", "Records waiting in the workflow's topics, over the whole cluster.")
	desiredWorkers = describe("desired_workers", "Workers that the backlog calls for, over the whole cluster.")
	maxScaleFactor = describe("max_scale_factor", "Partitions, and so the most workers that can help.")
	partitionLag   = describe("partition_lag_records", "Records waiting in the inbox of a partition that this node owns.", "partition")
	owned          = describe("partitions_owned", "Partitions that this node owns.")
	standby        = describe("partitions_standby", "Partitions that this node keeps warm.")
	restoreRatio   = describe("restore_ratio", "How much of a partition's state this node has replayed, while it does.", "partition")
)

type collector func() []Sample

// Describe sends nothing, as the set of metrics comes and goes with the partitions.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	for _, s := range c() {
		gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
			out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, append([]string{s.Name}, labels...)...)
		}
		gauge(owned, float64(len(s.Owned)))
		gauge(standby, float64(len(s.Standby)))
		for partition, restore := range s.Restores {
			gauge(restoreRatio, float64(restore.Percent)/100, strconv.Itoa(partition))
		}
		if s.Backlog == nil {
			continue
		}
		gauge(backlogRecords, float64(s.Backlog.Records))
		gauge(desiredWorkers, float64(s.DesiredWorkers))
		gauge(maxScaleFactor, float64(len(s.Backlog.Lag)))
		for _, partition := range s.Owned {
			gauge(partitionLag, float64(s.Backlog.Lag[partition]), strconv.Itoa(partition))
		}
	}
}

// Handler serves the metrics. The queues may be nil.
func Handler(samples func() []Sample, service *queues.Service) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector(samples), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	if service != nil {
		registry.MustRegister(queueCollector{service})
	}
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}
