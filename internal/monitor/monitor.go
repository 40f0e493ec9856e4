// Package monitor serves a node's Prometheus metrics and its health check.
package monitor

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"example.com/weir/internal/backlog"
	"example.com/weir/internal/cluster"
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

// Server is a node's HTTP server.
type Server struct {
	URL    string
	server *http.Server
}

// Listen serves /healthz to anyone and /metrics to the bearer of any of the tokens.
// An address with no host means loopback.
func Listen(address string, tokens []string, samples func() []Sample) (*Server, error) {
	if strings.HasPrefix(address, ":") {
		address = "127.0.0.1" + address
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector(samples), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.Handle("GET /metrics", guard(tokens, promhttp.HandlerFor(registry, promhttp.HandlerOpts{})))
	s := &Server{URL: "http://" + listener.Addr().String(), server: &http.Server{
		Handler: mux, ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, MaxHeaderBytes: 64 << 10,
	}}
	go func() { _ = s.server.Serve(listener) }() // ends with Close
	return s, nil
}

// Close stops the server.
func (s *Server) Close() { _ = s.server.Close() }

func guard(tokens []string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		given := sha256.Sum256([]byte(r.Header.Get("Authorization")))
		for _, token := range tokens {
			if want := sha256.Sum256([]byte("Bearer " + token)); token != "" && subtle.ConstantTimeCompare(given[:], want[:]) == 1 {
				next.ServeHTTP(w, r)
				return
			}
		}
		w.Header().Set("WWW-Authenticate", "Bearer")
		http.Error(w, "send Authorization: Bearer with WEIR_OBSERVER_TOKEN or WEIR_ADMIN_TOKEN", http.StatusUnauthorized)
	})
}
