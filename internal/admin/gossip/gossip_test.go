package gossip

import (
	"encoding/base64"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"example.com/weir/internal/base/secret"
	"example.com/weir/internal/testkit/rig"
)

func key(letter string, length int) secret.Text {
	return secret.Text(base64.StdEncoding.EncodeToString([]byte(strings.Repeat(letter, length))))
}

func TestValidate(t *testing.T) {
	for config, want := range map[Config]string{
		{}:                    "",
		{Bind: "127.0.0.2:1"}: "",
		{Bind: "[::1]:0"}:     "",
		{Bind: "0.0.0.0:7946", Key: key("k", 32)}:          "",
		{Bind: "0.0.0.0:7946"}:                             "must be encrypted",
		{Bind: ":7946"}:                                    "must be encrypted",
		{Bind: "[::]:7946"}:                                "must be encrypted",
		{Bind: "192.0.2.1:7946"}:                           "must be encrypted",
		{Advertise: "192.0.2.1:7946"}:                      "must be encrypted",
		{Bind: "0.0.0.0:7946", Advertise: "127.0.0.1:794"}: "must be encrypted",
		{Advertise: ":7946", Key: key("k", 32)}:            "needs the host and the port",
		{Advertise: "127.0.0.1:0"}:                         "needs the host and the port",
		{Bind: "7946"}:                                     "--gossip: ",
		{Key: key("k", 31)}:                                "not 16, 24 or 32 bytes",
		{Key: "not base64!"}:                               "not 16, 24 or 32 bytes",
	} {
		if err := config.Validate(); (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%+v: got %v, want %q", config, err, want)
		}
	}
}

func start(t *testing.T, config Config, name string, lag *atomic.Int64) *Gossip {
	t.Helper()
	g, err := Start(config, name, func() Node { return Node{Role: "worker", Workflows: []Work{{Lag: lag.Load()}}} })
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(g.Stop)
	return g
}

func view(g *Gossip) (text string) {
	for _, n := range g.Nodes() {
		text += fmt.Sprint(n.Name, n.Workflows[0].Lag)
	}
	return text
}

func TestNewsSpreadsAmongThoseWithTheKey(t *testing.T) {
	var lag atomic.Int64
	shared := Config{Key: key("k", 32)}
	a := start(t, shared, "a", &lag)
	b := start(t, shared, "b", new(atomic.Int64))
	c := start(t, shared, "c", new(atomic.Int64))
	if !strings.HasPrefix(a.Address(), "127.0.0.1:") {
		t.Fatalf("gossips on %s by default", a.Address())
	}
	strangers := []*Gossip{start(t, Config{}, "x", &lag), start(t, Config{Key: key("y", 32)}, "x", &lag)}
	for _, stranger := range strangers {
		stranger.Meet([]string{a.Address()}, false)
		if view(stranger) != "x0" {
			t.Errorf("a stranger sees %s", view(stranger))
		}
	}
	for news := range int64(2) {
		lag.Store(news)
		err := rig.Until(t.Context(), time.Minute, func() error {
			a.Meet([]string{b.Address()}, true)
			c.Meet([]string{b.Address()}, true)
			if view(c) != fmt.Sprintf("a%db0c0", news) {
				return fmt.Errorf("c sees %s", view(c))
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestRumoursAgeAndAreForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var lag int64
		node := func(name string) delegate {
			return delegate{&Gossip{heard: map[string]Node{}, self: func() Node {
				return Node{Name: name, Role: "worker", Workflows: []Work{{Lag: lag}}, AsOf: time.Now()}
			}}}
		}
		a := node("a")
		b := node("b")
		gone := node("gone")
		stale := gone.LocalState(false)
		b.MergeRemoteState(stale, false)
		time.Sleep(time.Second)
		lag = 1
		a.MergeRemoteState(gone.LocalState(false), false)
		a.MergeRemoteState(b.LocalState(false), false)
		a.MergeRemoteState([]byte("nonsense"), false)
		if got := view(a.Gossip); got != "a1b1gone1" {
			t.Errorf("older news replaced newer: %s", got)
		}
		for range forgetAfter/time.Second + 1 {
			time.Sleep(time.Second)
			b.MergeRemoteState(a.LocalState(false), false)
			a.MergeRemoteState(b.LocalState(false), false)
		}
		if got := view(a.Gossip); got != "a1b1" {
			t.Errorf("a node that is long gone is kept alive: %s", got)
		}
	})
}
