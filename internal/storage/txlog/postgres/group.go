package postgres

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/storage/txlog"
)

var groupFormat = codec.Format{Name: "a row of weir_groups", Version: 1}

// group is a row of weir_groups. A member changes it only if its stamp is still the one that was read.
//
// Anyone may start a round. Each member then makes a claim, and whoever makes the last one assigns the partitions.
type group struct {
	Round   int32     `json:"round"`
	BeganAt time.Time `json:"began_at"` // of that round
	Members []member  `json:"members"`

	name    string
	stamp   int64     // 0 if there is no row
	now     time.Time // on the server
	live    []int64   // sessions
	written bool
}

type member struct {
	Instance string    `json:"instance"`
	Session  int64     `json:"session"`
	Since    time.Time `json:"since"`   // when its process joined
	Claimed  int32     `json:"claimed"` // the round of its claim
	Claim    []byte    `json:"claim"`
	Given    given     `json:"given"`
}

// given is what a member had from a round.
type given struct {
	Round int32   `json:"round"` // 0 before its first
	Own   []int32 `json:"own"`
	Data  []byte  `json:"data"`
}

func (g *group) isLive(m member) bool { return slices.Contains(g.live, m.Session) }

// find returns nil for one who is no member.
func (g *group) find(instance string) *member {
	if i := slices.IndexFunc(g.Members, func(m member) bool { return m.Instance == instance }); i >= 0 {
		return &g.Members[i]
	}
	return nil
}

func (g *group) startRound() {
	g.Round++
	g.BeganAt = g.now
}

// remove takes out some members, and starts a round if there were any.
func (g *group) remove(goes func(member) bool) (removed bool) {
	before := len(g.Members)
	g.Members = slices.DeleteFunc(g.Members, goes)
	if len(g.Members) < before {
		g.startRound()
	}
	return len(g.Members) < before
}

// awaits reports whether the round lacks a member's claim.
func (g *group) awaits(m member) bool { return m.Claimed != g.Round }

// assign ends the round.
func (g *group) assign(balancer txlog.Balancer) {
	var claims []txlog.Claim
	for _, m := range g.Members {
		claims = append(claims, txlog.Claim{
			ID: m.Instance, Generation: m.Given.Round, Owned: m.Given.Own, Data: m.Claim,
		})
	}
	for i, a := range balancer.Assign(claims) {
		g.Members[i].Given = given{Round: g.Round, Own: a.Own, Data: a.Data}
	}
}

// read is a request that fills in the group of that name.
func (g *group) read(ctx context.Context, conn *pgx.Conn) error {
	*g = group{name: g.name}
	var state []byte
	err := conn.QueryRow(ctx, `
		SELECT coalesce(stamp, 0), state, now(), ARRAY(SELECT id FROM weir_sessions WHERE until > now())
		FROM (SELECT) AS always LEFT JOIN weir_groups ON name = $1`, g.name).Scan(&g.stamp, &state, &g.now, &g.live)
	if err != nil || state == nil {
		return err
	}
	if err := groupFormat.Unmarshal(state, g); err != nil {
		return permanent{err}
	}
	return nil
}

// write is a request that stores the group and tells its members, unless another has changed it since it was read.
// As with a beat, nothing rests on that, so it does not wait for the disk.
func (g *group) write(ctx context.Context, conn *pgx.Conn) error {
	statement := "UPDATE weir_groups SET stamp = new_stamp, state = new_state FROM next WHERE name = $1 AND stamp = $2"
	if len(g.Members) == 0 {
		statement = "DELETE FROM weir_groups WHERE name = $1 AND stamp = $2"
	} else if g.stamp == 0 {
		statement = "INSERT INTO weir_groups SELECT $1, new_stamp, new_state FROM next ON CONFLICT DO NOTHING"
	}
	done, err := conn.Exec(ctx, `
		WITH next (old_stamp, new_stamp, new_state) AS (VALUES ($2::bigint, $3::bigint, $4::bytea)),
		written AS (`+statement+` RETURNING name)
		SELECT pg_notify('weir', ' group/' || name), set_config('synchronous_commit', 'off', true) FROM written`,
		inOneMessage, g.name, g.stamp, newStamp(), groupFormat.Marshal(g))
	g.written = done.RowsAffected() > 0
	return err
}

// Members implements txlog.Groups.
func (l *Log) Members(ctx context.Context, name string) (members []txlog.Member, _ error) {
	g := &group{name: name}
	err := l.retry(ctx, g.read)
	for _, m := range g.Members {
		if g.isLive(m) {
			members = append(members, txlog.Member{Instance: m.Instance, Claim: m.Claim, Owned: m.Given.Own})
		}
	}
	return members, err
}
