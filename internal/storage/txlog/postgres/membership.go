package postgres

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"example.com/weir/internal/storage/txlog"
)

// A round waits at least this long for the claim of a member who is alive.
const claimPatience = 15 * time.Second

var errCopied = errors.New(
	"another process has joined with a copy of this one's data folder; give each its own, empty --data")

// membership is a place in a group.
type membership struct {
	log        *Log
	config     txlog.GroupConfig
	balancer   txlog.Balancer
	woken      signal
	wantsRound atomic.Bool
	stop       context.CancelFunc
	done       chan struct{}
	failure    error // once done

	since   time.Time
	applied given // the latest that the balancer has had
}

// Join implements txlog.Groups.
func (l *Log) Join(config txlog.GroupConfig, balancer txlog.Balancer) (txlog.Membership, error) {
	m := &membership{log: l, config: config, balancer: balancer, woken: newSignal(), done: make(chan struct{})}
	ctx, stop := context.WithCancel(l.life)
	m.stop = stop
	l.session.add(m)
	go func() {
		defer close(m.done)
		defer l.listener.subscribe("group/"+config.Group, &subscriber{notified: func(string) { m.woken.raise() }})()
		if err := m.run(ctx); ctx.Err() == nil {
			m.failure = err
		}
	}()
	return m, nil
}

func (m *membership) run(ctx context.Context) error {
	for {
		g := &group{name: m.config.Group}
		if err := m.log.retry(ctx, g.read); err != nil {
			return err
		}
		if !slices.Contains(g.live, m.log.session.id) { // or the others would throw it out at once
			if err := m.log.persist(ctx, func(time.Duration) error { return m.log.session.beat(ctx) }); err != nil {
				return err
			}
			continue
		}
		again, err := m.step(ctx, g)
		if err != nil {
			return err
		}
		if again {
			continue
		}
		var recheck <-chan time.Time
		if slices.ContainsFunc(g.Members, func(other member) bool { return g.awaits(other) || !g.isLive(other) }) {
			recheck = time.After(beatInterval)
		}
		select {
		case <-m.woken:
		case <-recheck:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// step does the next thing that the group calls for, and reports whether there was any.
func (m *membership) step(ctx context.Context, g *group) (acted bool, _ error) {
	if m.since.IsZero() {
		m.since = g.now
	}
	me := g.find(m.config.Instance)
	isMine := me != nil && me.Session == m.log.session.id && me.Since.Equal(m.since)
	switch {
	case me != nil && !isMine && me.Since.After(m.since) && g.isLive(*me):
		return false, errCopied
	case me == nil && m.applied.Round != 0: // it was thrown out
		return true, m.apply(given{})
	case isMine && !reflect.DeepEqual(me.Given, m.applied):
		return true, m.apply(me.Given)
	case me == nil:
		g.Members = append(g.Members, member{Instance: m.config.Instance, Session: m.log.session.id, Since: m.since})
		g.startRound()
		return true, m.log.retry(ctx, g.write)
	case !isMine: // it has been started again, and has its partitions back at once if that was soon
		if !g.isLive(*me) {
			me.Given = given{}
		}
		me.Session, me.Since = m.log.session.id, m.since
		g.startRound()
		return true, m.log.retry(ctx, g.write)
	}
	return m.takePart(ctx, g)
}

// takePart is step for a member who is up to date.
func (m *membership) takePart(ctx context.Context, g *group) (acted bool, _ error) {
	overdue := g.now.Sub(g.BeganAt) > max(claimPatience, m.config.SessionTimeout)
	if m.log.session.canJudge() {
		acted = g.remove(func(other member) bool {
			return other.Instance != m.config.Instance && (!g.isLive(other) || (overdue && g.awaits(other)))
		})
	}
	me := g.find(m.config.Instance)
	wantsRound := m.wantsRound.Swap(false)
	if wantsRound && me.Given.Round == g.Round { // one that is under way will do, with a new claim
		g.startRound()
	}
	if !wantsRound && !g.awaits(*me) && !acted {
		return false, nil
	}
	me.Claimed, me.Claim = g.Round, m.balancer.Claim()
	if !slices.ContainsFunc(g.Members, g.awaits) {
		g.assign(m.balancer)
	}
	err := m.log.retry(ctx, g.write)
	if wantsRound && !g.written {
		m.wantsRound.Store(true)
	}
	return true, err
}

// apply gives the balancer an assignment. If that takes partitions away, they go to others in a further round.
func (m *membership) apply(a given) error {
	revoked := slices.ContainsFunc(m.applied.Own, func(p int32) bool { return !slices.Contains(a.Own, p) })
	m.applied = a
	if err := m.balancer.Assigned(txlog.Assignment{Own: a.Own, Data: a.Data}); err != nil {
		return err
	}
	if revoked {
		m.balancer.Revoke()
		m.wantsRound.Store(true)
	}
	return nil
}

func (m *membership) Watch(ctx context.Context) error {
	select {
	case <-m.done:
		return m.failure
	case <-ctx.Done():
		return nil
	}
}

func (m *membership) Rebalance() {
	m.wantsRound.Store(true)
	m.woken.raise()
}

func (m *membership) Logger() *zap.Logger { return m.log.config.Logger }

// Leave does not try for long, as the session's end has the same effect.
func (m *membership) Leave() {
	m.stop()
	<-m.done
	defer m.log.session.remove(m)
	ctx, cancel := context.WithTimeout(m.log.life, 2*time.Second)
	defer cancel()
	isMine := func(other member) bool { return other.Session == m.log.session.id && other.Since.Equal(m.since) }
	g := &group{name: m.config.Group}
	for !g.written && m.log.retry(ctx, g.read) == nil && g.remove(isMine) {
		if m.log.retry(ctx, g.write) != nil {
			return
		}
	}
}
