package postgres

import (
	"context"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
)

const beatInterval = 500 * time.Millisecond

// session is a process's sign of life, for all of its groups. It has a connection to itself, so no commit holds it up.
type session struct {
	id   int64
	pool *pool

	mu      sync.Mutex
	members map[*membership]bool
	timeout time.Duration // the longest that a member has asked for
	beatAt  time.Time
	backAt  time.Time // when the database last answered after a long silence
	digest  string    // of the live sessions and this one's groups
}

// keepSession beats for as long as the process is in any group.
func (l *Log) keepSession() {
	l.every(beatInterval, func() { _ = l.session.beat(l.life) }) // the members report what keeps them from their groups
}

// beat extends the session, and wakes its members if anything has changed that could concern them.
func (s *session) beat(ctx context.Context) error {
	s.mu.Lock()
	var groups []string
	for m := range s.members {
		groups = append(groups, m.config.Group)
	}
	timeout := s.timeout
	s.mu.Unlock()
	if groups == nil {
		return nil
	}
	var digest string
	// A beat need not outlast a crash, so it does not wait for the disk.
	err := s.pool.do(ctx, max(timeout/3, time.Second), func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `
			WITH beat AS (
				INSERT INTO weir_sessions VALUES ($1, now() + $2::bigint * interval '1 millisecond')
				ON CONFLICT (id) DO UPDATE SET until = excluded.until
				RETURNING set_config('synchronous_commit', 'off', true))
			SELECT md5(ARRAY(SELECT id FROM weir_sessions WHERE until > now() ORDER BY id)::text ||
				ARRAY(SELECT stamp FROM weir_groups WHERE name = ANY ($3::text[]) ORDER BY name)::text)`,
			inOneMessage, s.id, timeout.Milliseconds(), groups).Scan(&digest)
	})
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.beatAt.IsZero() && time.Since(s.beatAt) > s.timeout/2 {
		s.backAt = time.Now()
	}
	s.beatAt = time.Now()
	if digest != s.digest {
		s.digest = digest
		for m := range s.members {
			m.woken.raise()
		}
	}
	return nil
}

// canJudge reports whether this process may take others for dead. If the database has just been out
// of its reach, it may have been out of theirs, and they get time to come back.
func (s *session) canJudge() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Since(s.beatAt) <= s.timeout/2 && time.Since(s.backAt) > s.timeout/2
}

func (s *session) add(m *membership) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.members[m] = true
	s.timeout = max(s.timeout, m.config.SessionTimeout, 4*beatInterval)
}

func (s *session) remove(m *membership) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.members, m)
}
