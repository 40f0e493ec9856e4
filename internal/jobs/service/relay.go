package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/base/retry"
	"example.com/weir/internal/jobs/intake"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/profiles"
)

const (
	// A relay gives up adding what it has read after this long, as another may have done so since. That is well
	// within the shortest history, for which a queue knows the ids.
	staleAfter = 30 * time.Second
	// Nodes that start together have this long to make their queues known to each other. A relay that leaves
	// some queues to others looks at them again this often.
	settleTime = 5 * time.Second
	// A job knows only the last 64 whose place it has taken, so one commit has well under that many for it.
	mostReplacements = 32
)

// relay moves jobs into their queues from a place outside the log.
type relay struct {
	conn   *connection
	source intake.Source
	place  string // names the source, with no secret
	queue  string // that all its jobs are for, or empty if each names its own

	began     time.Time
	cutOff    bool            // it could not add the last jobs
	skipped   map[string]bool // the queues whose jobs it leaves for a node that has their settings
	skippedAt time.Time
	warned    map[string]bool // of those
}

// startRelays starts a relay for each source in the files, whether or not this node runs the jobs.
func (conn *connection) startRelays(ctx context.Context, working *sync.WaitGroup) {
	start := func(source intake.Source, place, queue string) {
		r := &relay{
			conn: conn, source: source, place: place, queue: queue,
			began: time.Now(), skipped: map[string]bool{}, warned: map[string]bool{},
		}
		working.Go(func() { r.run(ctx) })
	}
	for _, database := range conn.config.Outboxes {
		start(intake.NewOutbox(database.Database), outboxName(database), "")
	}
	for name, q := range conn.config.Queues {
		if q.From != nil {
			start(intake.NewSQS(q.From, name), q.From.String(), name)
		}
	}
}

// run moves jobs until ctx ends. No failure ends it, as the jobs are safe where they wait.
func (r *relay) run(ctx context.Context) {
	defer r.source.Close()
	defer r.conn.troubles.Delete(r)
	backoff := retry.Backoff{Shortest: 100 * time.Millisecond, Longest: 2 * time.Second}
	for ctx.Err() == nil {
		err := r.move(ctx)
		if ctx.Err() != nil {
			return
		}
		r.report(err)
		if err == nil {
			backoff.Failures = 0
		} else {
			_ = retry.Sleep(ctx, backoff.Next()) // the loop looks at ctx
		}
	}
}

// move moves the jobs that the source has next.
func (r *relay) move(ctx context.Context) error {
	// With no log, to read would only keep other nodes waiting, and bring messages nearer to a dead-letter queue.
	if r.cutOff {
		asking, stop := context.WithTimeout(ctx, staleAfter)
		defer stop()
		if _, err := r.conn.partitionCounts(asking); err != nil {
			return err
		}
		r.cutOff = false
	}
	// Nor is a source read whose only queue is for others.
	if r.queue != "" {
		routes, err := r.route(ctx, []intake.Arrival{{Job: machine.Job{Queue: r.queue}}})
		if err != nil {
			return err
		}
		if routes[r.queue].queue == nil {
			return retry.Sleep(ctx, settleTime)
		}
	}
	if time.Since(r.skippedAt) > settleTime {
		clear(r.skipped)
		r.skippedAt = time.Now()
	}
	return r.source.Take(ctx, slices.Collect(maps.Keys(r.skipped)), func(arrivals []intake.Arrival) error {
		err := r.add(ctx, arrivals)
		r.cutOff = err != nil
		return err
	})
}

// report logs the start and the end of a spell of failures, and keeps the latest for the queues' statuses.
func (r *relay) report(err error) {
	conn := r.conn
	if err == nil {
		if _, failed := conn.troubles.LoadAndDelete(r); failed {
			conn.logger.Info("taking in jobs again", zap.String("from", r.place))
		}
		return
	}
	if _, failed := conn.troubles.Swap(r, fmt.Sprintf("%s: %v", r.place, err)); !failed {
		conn.logger.Warn("cannot take in jobs, which wait where they are", zap.String("from", r.place), zap.Error(err))
	}
}

// IntakeError says why this process cannot take in the jobs that wait outside for a queue. It is empty if it can.
func (s *Service) IntakeError(queue string) string {
	var all []string
	for r, trouble := range s.troubles.Range {
		if only := r.(*relay).queue; only == "" || only == queue {
			all = append(all, trouble.(string))
		}
	}
	slices.Sort(all)
	return strings.Join(all, "; ")
}

// add makes arrivals durable, all or none, but for those that it marks as left.
func (r *relay) add(ctx context.Context, arrivals []intake.Arrival) error {
	read := time.Now()
	finding, stop := context.WithTimeout(ctx, staleAfter)
	defer stop()
	routes, err := r.route(finding, arrivals)
	if err != nil {
		return err
	}
	batch := make([]machine.Job, 0, len(arrivals))
	replacements := map[[3]string]int{} // by queue, key and id
	full := map[string]bool{}           // the keys, or else ids, whose further jobs wait for the next commit
	for i, a := range arrivals {
		to := routes[a.Job.Queue]
		if to.queue == nil {
			arrivals[i].Left = true
			continue
		}
		if to.refusal != nil {
			a.Fault = to.refusal
		}
		j := r.conn.admitOrBreak(to.queue, a)
		line := cmp.Or(j.Key, j.ID)
		if full[line] {
			arrivals[i].Left = true
			continue
		}
		if ref := [3]string{j.Queue, j.Key, j.ID}; j.Replace {
			replacements[ref]++
			full[line] = replacements[ref] == mostReplacements
		}
		batch = append(batch, j)
	}
	sending, stop := context.WithDeadline(ctx, read.Add(staleAfter+timeToSend(batch)))
	defer stop()
	if err := sending.Err(); err != nil {
		return err
	}
	return r.conn.deliver(sending, batch)
}

// route is where the jobs go that name one queue.
type route struct {
	queue   *profiles.Queue // nil if they are left for another node
	refusal error           // with which they go to the standard queue, as broken jobs
}

// route decides once for each queue that some arrivals name, so that no job is left while a later one is added.
func (r *relay) route(ctx context.Context, arrivals []intake.Arrival) (map[string]route, error) {
	conn := r.conn
	// However many names are unknown, the log is asked only once.
	deployed := sync.OnceValues(func() (map[string]int, error) { return conn.partitionCounts(ctx) })
	routes := map[string]route{}
	for i := range arrivals {
		name := arrivals[i].Job.Queue
		if _, decided := routes[name]; decided {
			continue
		}
		to, err := r.routeTo(ctx, name, deployed)
		if err != nil {
			return nil, err
		}
		routes[name] = to
	}
	return routes, nil
}

func (r *relay) routeTo(ctx context.Context, name string, deployed func() (map[string]int, error)) (route, error) {
	conn := r.conn
	refuse := func(err error) (route, error) {
		if conn.layoutOf(profiles.StandardQueue).departed() { // they go with it
			r.skip(name, false)
			return route{}, nil
		}
		return route{queue: conn.config.Queues[profiles.StandardQueue], refusal: err}, nil
	}
	if !profiles.IsName(name) {
		return refuse(errors.New("the queue's name is not valid"))
	}
	if conn.layoutOf(name).departed() { // a node on its new back end takes them
		r.skip(name, false)
		return route{}, nil
	}
	if q := conn.cachedQueue(name); q == nil || q.unlisted {
		counts, err := deployed()
		if err != nil {
			return route{}, err
		}
		_, unknown := conn.settings(name, conn.controls())
		othersMayKnow := conn.coordinator.Shared() && (counts[name] > 0 || time.Since(r.began) < settleTime)
		if unknown != nil && othersMayKnow {
			r.skip(name, counts[name] > 0)
			return route{}, nil
		}
		if unknown != nil {
			return refuse(unknown)
		}
	}
	q, err := conn.accepting(ctx, name)
	if errors.Is(err, errs.ErrNotFound) {
		return refuse(err)
	}
	if err != nil {
		return route{}, err
	}
	return route{queue: q.Queue}, nil
}

// skip leaves a queue's jobs for a node that has its settings, without which they cannot be checked or given keys.
func (r *relay) skip(name string, exists bool) {
	r.skipped[name] = true
	if exists && !r.warned[name] {
		r.warned[name] = true
		r.conn.logger.Warn("a queue's settings are not known here, so its jobs wait for a node "+
			"whose files have both the queue and the outbox", zap.String("queue", name), zap.String("from", r.place))
	}
}
