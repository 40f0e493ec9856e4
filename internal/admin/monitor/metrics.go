package monitor

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"example.com/weir/internal/admin/gossip"
	"example.com/weir/internal/admin/inspect"
	"example.com/weir/internal/engine/backlog"
	"example.com/weir/internal/jobs/service"
)

// Sample is one workflow as a node sees it.
type Sample struct {
	gossip.Work
	Backlog        *backlog.Backlog // nil while it is not known
	DesiredWorkers int
	Totals         *inspect.Totals // likewise
	Causes         []string        // of all that keeps the node from going on
}

// What a workflow can be stuck on. The words of an error would make too many series.
const (
	CauseInput  = "input"
	CauseOutput = "output"
	CauseOther  = "other"
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("weir_"+name, help, append([]string{"workflow"}, labels...), nil)
}

var (
	backlogRecords = describe("backlog_records", "Records waiting in the workflow's topics, over the whole cluster.")
	unreadRecords  = describe("unread_records", "An estimate of the records that were found and are not yet sent.")
	desiredWorkers = describe("desired_workers", "Workers that the backlog calls for, over the whole cluster.")
	maxScaleFactor = describe("max_scale_factor", "Partitions, and so the most workers that can help.")
	partitionLag   = describe("partition_lag_records",
		"Records waiting in the inbox of a partition that this node owns.", "partition")
	owned         = describe("partitions_owned", "Partitions that this node owns.")
	standby       = describe("partitions_standby", "Partitions that this node keeps warm.")
	collected     = describe("records_collected_total", "Records sent to the inbox, over the whole cluster.")
	processed     = describe("records_processed_total", "Records taken from the inbox, over the whole cluster.")
	openRejects   = describe("rejects_open", "Rejects that are neither replayed nor written off.")
	keptConflicts = describe("conflicts_kept", "Duplicates that differ from the record kept, and are still listed.")
	rejectedFiles = describe("files_rejected", "Files that could not be read when they were last tried.")
	openSessions  = describe("sessions_open", "Open sessions and windows, as of the latest finished batch.")
	unfinished    = describe("batches_unfinished", "Batches whose output is not all published.")
	lastBatch     = describe("last_batch_timestamp_seconds", "When the latest batch began.")
	stuck         = describe("stuck", "1 while this node keeps trying after a failure. `weir status` has the error.",
		"cause")
	restoreRatio = describe("restore_ratio", "How much of a partition's state this node has replayed, while it does.",
		"partition")
)

type workflowCollector func() []Sample

// Describe sends nothing, as the set of metrics comes and goes with the partitions.
func (workflowCollector) Describe(chan<- *prometheus.Desc) {}

func (c workflowCollector) Collect(out chan<- prometheus.Metric) {
	for _, s := range c() {
		gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
			labels = append([]string{s.Name}, labels...)
			out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
		}
		gauge(owned, float64(len(s.Owned)))
		gauge(standby, float64(len(s.Standby)))
		for _, cause := range []string{CauseInput, CauseOutput, CauseOther} {
			if slices.Contains(s.Causes, cause) {
				gauge(stuck, 1, cause)
			} else {
				gauge(stuck, 0, cause)
			}
		}
		for partition, restore := range s.Restores {
			gauge(restoreRatio, float64(restore.Percent)/100, strconv.Itoa(partition))
		}
		if t := s.Totals; t != nil {
			gauge(openRejects, float64(t.OpenRejects))
			gauge(keptConflicts, float64(t.KeptConflicts))
			gauge(rejectedFiles, float64(t.RejectedFiles))
			gauge(openSessions, float64(t.OpenSessions))
			gauge(unfinished, float64(t.Unfinished))
			if t.LastBatch > 0 {
				gauge(lastBatch, float64(t.LastBatchAt.Unix()))
			}
		}
		if s.Backlog == nil {
			continue
		}
		out <- prometheus.MustNewConstMetric(collected, prometheus.CounterValue, float64(s.Backlog.Collected), s.Name)
		out <- prometheus.MustNewConstMetric(processed, prometheus.CounterValue, float64(s.Backlog.Processed), s.Name)
		gauge(backlogRecords, float64(s.Backlog.Records))
		gauge(unreadRecords, float64(s.Backlog.Unread))
		gauge(desiredWorkers, float64(s.DesiredWorkers))
		gauge(maxScaleFactor, float64(len(s.Backlog.Lag)))
		for _, partition := range s.Owned {
			gauge(partitionLag, float64(s.Backlog.Lag[partition]), strconv.Itoa(partition))
		}
	}
}

// Handler serves the metrics. The queues may be nil.
func Handler(samples func() []Sample, service *service.Service) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		workflowCollector(samples),
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	if service != nil {
		registry.MustRegister(queueCollector{service})
	}
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}
