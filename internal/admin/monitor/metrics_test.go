package monitor

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"example.com/weir/internal/admin/gossip"
	"example.com/weir/internal/engine/backlog"
	"example.com/weir/internal/storage/txlog"
)

func TestMetrics(t *testing.T) {
	samples := []Sample{
		{
			Work: gossip.Work{
				Name: "calls", Owned: []int{0, 2}, Standby: []int{1}, Restores: map[int]txlog.Restore{1: {Percent: 25}},
			},
			Backlog: &backlog.Backlog{
				Records: 70, Unread: 500, Collected: 100, Processed: 40, Lag: []int64{10, 20, 30},
			},
			DesiredWorkers: 2,
		},
		// A backlog that is not known must not read as 0, or an autoscaler would shrink.
		{Work: gossip.Work{Name: "unknown", Owned: []int{0}}, Causes: []string{CauseOutput, CauseOutput}},
	}
	response := httptest.NewRecorder()
	Handler(func() []Sample { return samples }, nil).ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	got := ""
	for line := range strings.Lines(response.Body.String()) {
		if strings.HasPrefix(line, "weir_") {
			got += line
		}
	}
	const want = `weir_backlog_records{workflow="calls"} 70
weir_desired_workers{workflow="calls"} 2
weir_max_scale_factor{workflow="calls"} 3
weir_partition_lag_records{partition="0",workflow="calls"} 10
weir_partition_lag_records{partition="2",workflow="calls"} 30
weir_partitions_owned{workflow="calls"} 2
weir_partitions_owned{workflow="unknown"} 1
weir_partitions_standby{workflow="calls"} 1
weir_partitions_standby{workflow="unknown"} 0
weir_records_collected_total{workflow="calls"} 100
weir_records_processed_total{workflow="calls"} 40
weir_restore_ratio{partition="1",workflow="calls"} 0.25
weir_stuck{cause="input",workflow="calls"} 0
weir_stuck{cause="input",workflow="unknown"} 0
weir_stuck{cause="other",workflow="calls"} 0
weir_stuck{cause="other",workflow="unknown"} 0
weir_stuck{cause="output",workflow="calls"} 0
weir_stuck{cause="output",workflow="unknown"} 1
weir_unread_records{workflow="calls"} 500
`
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}
