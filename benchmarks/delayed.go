package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"example.com/weir/internal/admin/httpapi"
	"example.com/weir/internal/jobs/service"
	"example.com/weir/internal/testkit/rig"
)

type delayedCommand struct {
	Jobs  int           `default:"5000000"`
	Rate  int           `default:"1000" help:"Jobs that become due in a second."`
	Lead  time.Duration `default:"2m" help:"Until the first is due. All must be added by then."`
	Watch time.Duration `default:"30s" help:"How long to time their starts for."`
}

// lateness is a handler for jobs whose arguments are the time that they are due.
type lateness struct {
	mu  sync.Mutex
	all map[string][]time.Duration // by queue
}

func (l *lateness) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var due time.Time
	if err := json.NewDecoder(r.Body).Decode(&due); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.all[r.Header.Get("Weir-Queue")] = append(l.all[r.Header.Get("Weir-Queue")], time.Since(due))
}

func (l *lateness) of(queue string) []time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.all[queue])
}

func spread(times []time.Duration) string {
	slices.Sort(times)
	at := func(percent int) float64 { return times[(len(times)-1)*percent/100].Seconds() * 1000 }
	return fmt.Sprintf("least %.1f ms, median %.1f ms, 99th percentile %.1f ms, most %.1f ms, of %d",
		at(0), at(50), at(99), at(100), len(times))
}

func dueAt(t time.Time) httpapi.NewJob {
	text := t.UTC().Truncate(time.Millisecond).Format(time.RFC3339Nano)
	return httpapi.NewJob{Args: []byte(`"` + text + `"`), When: httpapi.When{RunAt: text}}
}

func (c *delayedCommand) Run(ctx context.Context, b *bench) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	late := &lateness{all: map[string][]time.Duration{}}
	a := freeAPI()
	url, err := serveHandler(ctx, late)
	if err != nil {
		return err
	}
	file := fmt.Appendf(nil,
		"handlers: {h: {http: %q}}\nqueues: {q: {handler: h, threads: 100}, other: {handler: h}}\n", url)
	if err := errors.Join(os.RemoveAll(b.path(".weir")), os.WriteFile(b.path("queues.yaml"), file, 0o666)); err != nil {
		return err
	}
	p := rig.Start(ctx, b.dir, nil, b.path("bin", "weir"), append([]string{"serve", "queues.yaml"}, a.flags()...)...)
	err = rig.Until(ctx, patience, func() error { return a.call(ctx, http.MethodGet, "q", nil, nil) })
	if err == nil {
		err = c.measure(ctx, a, late)
	}
	if err = errors.Join(err, p.Stop()); err == nil {
		fmt.Printf("Peak memory of the server, all told: %d MB\n", p.Usage().PeakBytes/1e6)
	}
	return err
}

func (c *delayedCommand) measure(ctx context.Context, a api, late *lateness) error {
	const perPost = 10_000
	began := time.Now()
	// Each post has jobs from all over the span, so that they do not arrive in order of time.
	for posts, i := (c.Jobs+perPost-1)/perPost, 0; i < posts; i++ {
		var batch []httpapi.NewJob
		for n := i; n < c.Jobs; n += posts {
			batch = append(batch, dueAt(began.Add(c.Lead+time.Duration(n)*time.Second/time.Duration(c.Rate))))
		}
		if err := a.call(ctx, http.MethodPost, "q/jobs", batch, nil); err != nil {
			return err
		}
	}
	if counts, err := a.count(ctx); err != nil || counts.Delayed != int64(c.Jobs) {
		return errors.Join(err, fmt.Errorf("after %s the counts are %+v; see --lead", time.Since(began), counts))
	}
	fmt.Printf("Added %d delayed jobs over HTTP in %.1f s\n", c.Jobs, time.Since(began).Seconds())
	if err := sleep(ctx, time.Until(began.Add(c.Lead+c.Watch))); err != nil {
		return err
	}
	starts := late.of("q")
	if due := int((c.Watch - time.Second).Seconds()) * c.Rate; len(starts) < max(due, 1) {
		return fmt.Errorf("%d jobs have started, and %d were due a second ago", len(starts), due)
	}
	fmt.Printf("Late by, at %d a second: %s\n", c.Rate, spread(starts))

	var purged service.Acted
	began = time.Now()
	if err := a.call(ctx, http.MethodDelete, "q/jobs?state=delayed", nil, &purged); err != nil {
		return err
	}
	if counts, err := a.count(ctx); err != nil || counts.Delayed != 0 {
		return errors.Join(err, fmt.Errorf("after the purge the counts are %+v", counts))
	}
	took := time.Since(began)
	for time.Since(began) < c.Watch { // while they are swept away
		err := errors.Join(
			a.call(ctx, http.MethodPost, "other/jobs", dueAt(time.Now()), nil),
			sleep(ctx, 50*time.Millisecond),
		)
		if err != nil {
			return err
		}
	}
	fmt.Printf("Purged %d in %.2f s. For %s after that, another queue started jobs in: %s\n",
		purged.Changed, took.Seconds(), c.Watch, spread(late.of("other")))
	return nil
}
