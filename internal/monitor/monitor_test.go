package monitor

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"example.com/weir/internal/backlog"
	"example.com/weir/internal/cluster"
	"example.com/weir/internal/txlog/kafka"
)

func listen(t *testing.T, tokens []string, samples ...Sample) *Server {
	t.Helper()
	s, err := Listen(":0", tokens, func() []Sample { return samples })
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	if !strings.HasPrefix(s.URL, "http://127.0.0.1:") {
		t.Fatalf("with no host it listens at %s", s.URL)
	}
	return s
}

func get(t *testing.T, url, authorization string) (int, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Authorization", authorization)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, string(body)
}

func TestMetrics(t *testing.T) {
	s := listen(t, []string{"t"},
		Sample{
			Work:    cluster.Work{Name: "calls", Owned: []int{0, 2}, Standby: []int{1}, Restores: map[int]kafka.Restore{1: {Percent: 25}}},
			Backlog: &backlog.Backlog{Records: 70, Lag: []int64{10, 20, 30}}, DesiredWorkers: 2,
		},
		// A backlog that is not known must not read as 0, or an autoscaler would shrink.
		Sample{Work: cluster.Work{Name: "unknown", Owned: []int{0}}})
	_, body := get(t, s.URL+"/metrics", "Bearer t")
	got := ""
	for line := range strings.Lines(body) {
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
weir_restore_ratio{partition="1",workflow="calls"} 0.25
`
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestOnlyHealthNeedsNoToken(t *testing.T) {
	s := listen(t, []string{"", "one", "two"}) // a token that is not set lets nobody in
	for authorization, want := range map[string]int{
		"Bearer one": 200, "Bearer two": 200, "": 401, "Bearer": 401, "Bearer ": 401, "Bearer on": 401, "one": 401,
	} {
		if got, _ := get(t, s.URL+"/metrics", authorization); got != want {
			t.Errorf("%q: got %d, want %d", authorization, got, want)
		}
	}
	if got, _ := get(t, s.URL+"/healthz", ""); got != 200 {
		t.Errorf("/healthz: got %d", got)
	}
}

func TestPortThatIsTaken(t *testing.T) {
	_, err := Listen(strings.TrimPrefix(listen(t, nil).URL, "http://"), nil, nil)
	if err == nil || !strings.HasPrefix(err.Error(), "--listen: ") {
		t.Errorf("got %v", err)
	}
}
