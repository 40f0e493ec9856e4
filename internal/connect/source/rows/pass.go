package rows

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"example.com/weir/internal/connect/database"
	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/profiles"
)

// A watcher spends no more than one part in this many of its time on looking below the cursor.
const checkShare = 10

// pass is one look at the database.
type pass struct {
	*Source
	relation *database.Relation
	cursor   int // the column
	now      time.Time
	pager    *pager
	sieve    *sieve
}

// pass moves all that is new to the spool. billed is the last unit that the catalog knows of.
func (s *Source) pass(ctx context.Context, billed source.Span) error {
	p, err := s.newPass(ctx, billed)
	if err != nil {
		return err
	}
	if !s.config.Watching || !time.Now().Before(s.checkAt) {
		began := time.Now()
		if err := p.check(ctx); err != nil {
			return err
		}
		s.checkAt = began.Add(checkShare * time.Since(began))
	}
	if err := p.readOn(ctx, nil); err != nil {
		return err
	}
	return p.settleRefill(ctx)
}

// Probe returns why the source could not be read, and fetches no row. It names the cursor and the key.
func Probe(ctx context.Context, collect *profiles.Collect, own Config) (string, error) {
	db := database.Open(collect.Remote.Database)
	defer db.Close()
	r, err := db.Inspect(ctx, collect.Remote.Relation)
	if err != nil {
		return "", err
	}
	id, err := identify(collect, r, identity{})
	if err == nil {
		_, err = basisOf(own, r)
	}
	if err == nil {
		err = r.CheckKey(ctx, id.keyColumns(r))
	}
	if id.Ties {
		return fmt.Sprintf("can be read by %s, and has no key", id.Cursor), err
	}
	return fmt.Sprintf("can be read by %s, with the key %s", id.Cursor, strings.Join(id.Key, ", ")), err
}

func (s *Source) newPass(ctx context.Context, billed source.Span) (_ *pass, err error) {
	p := &pass{Source: s, now: time.Now().UTC()}
	if p.relation, err = s.db.Inspect(ctx, s.collect.Remote.Relation); err != nil {
		return nil, err
	}
	was := s.state.identity
	switch epoch := s.collect.Epoch; {
	case epoch < was.Epoch:
		return nil, fmt.Errorf("collect.epoch has been %d, and can only rise", was.Epoch)
	case epoch > was.Epoch || s.state.Keys == 0:
		was = identity{}
	case was.Relation != s.name && was.Relation != s.collect.Was:
		return nil, fmt.Errorf("the rows have so far come from %s. If a key means the same row here as there, set "+
			"`was: %[1]s` under collect. If these are all other rows, set `epoch: %d`", was.Relation, was.Epoch+1)
	}
	id, err := identify(s.collect, p.relation, was)
	if err != nil {
		return nil, err
	}
	own := s.own
	own.ReadsAll = own.ReadsAll || s.collect.HasNoKey // as nothing else tells its rows apart
	basis, err := basisOf(own, p.relation)
	if err != nil {
		return nil, err
	}
	if err := s.openKeys(ctx); err != nil {
		return nil, inLog(err)
	}
	if s.state.Seed == 0 {
		s.state.Seed = rand.Uint64() | 1
		txn := txlog.Txn{Deferred: true}
		txn.Put(stateKey, format.Marshal(s.state))
		if err := s.owner.Commit(ctx, &txn); err != nil {
			return nil, inLog(err)
		}
	}
	s.state.Bases = withBasis(s.state.Bases, basis, p.relation)

	switch {
	case billed.To > int64(s.state.Serial): // another state has billed more, and `weir adopt` has said so
		err = p.adopt(ctx, id, billed)
	case id.Epoch > s.state.Epoch:
		isReadAnew := func(u *unit) (uint64, bool) { return 0, s.holds(u) || s.isOfRefill(u) }
		err = inLog(s.retire(ctx, isReadAnew))
		s.state.Ranges = ranges{}
	case was.Key != nil && id.shownKey() != was.shownKey():
		err = p.changeKey(ctx, id)
	}
	if id.Cursor != s.state.Cursor || id.Spellings[id.Cursor] != s.state.Spellings[id.Cursor] {
		s.state.Ranges = ranges{} // the keys tell which of all rows are new
	}
	if s.state.Refilled = s.state.Refilled && s.holdsRows(); !s.state.Refilled {
		s.state.RefilledAfter = int(billed.To)
	}
	p.use(id)
	return p, err
}

func (p *pass) adopt(ctx context.Context, id identity, billed source.Span) error {
	cursor, _ := columnOf(p.relation, "", id.Cursor)
	risk := ""
	switch {
	case !p.relation.Columns[cursor].MayRise():
		risk = "need not rise with new rows, and one that is low would be lost"
	case !slices.Contains(id.Key, id.Cursor):
		risk = "is no part of the key, and a row in which it has moved up would count again"
	}
	if risk != "" && !p.giveUp {
		return fmt.Errorf("only the lost state knew which rows were billed, as %s %s. Restore it, or run once "+
			"with --give-up %s, which takes all rows as collected whose %[1]s is up to %[4]s",
			id.Cursor, risk, p.name, billed.TopicID)
	}
	err := p.passOver(ctx, id, billed.TopicID)
	p.state.Serial = int(billed.To)
	return err
}

// use has the pass go by an identity whose columns are there.
func (p *pass) use(id identity) {
	p.state.identity = id
	p.cursor, _ = columnOf(p.relation, "", id.Cursor)
	p.pager = newPager(&p.state, p.relation)
	p.sieve = &sieve{
		Source: p.Source, header: p.relation.Header(), bases: p.pager.bases, seed: p.pager.seed,
		wasRefilled: p.state.Refilled,
	}
}

// changeKey remembers the rows by another key. Which were collected, only the old cursor can then tell.
func (p *pass) changeKey(ctx context.Context, id identity) error {
	was, top := p.state.identity, p.state.Ranges.through()
	_, err := columnOf(p.relation, "", was.Cursor)
	switch hasOldCursor := err == nil; {
	case !p.giveUp:
		return fmt.Errorf("its rows have been known by %s, and would be counted again by %s. Put that back. "+
			"Or run once as it was, and then with --give-up %s, which takes all rows as collected "+
			"whose %s is up to %s", was.shownKey(), id.shownKey(), p.name, was.Cursor, top)
	case hasOldCursor && id.Ties && id.Cursor != was.Cursor:
		return errors.New("with no key, rows are known by their cursor; to change that, set collect.key too")
	case hasOldCursor: // or else it has been renamed
		id.Cursor = was.Cursor
	}
	return p.passOver(ctx, id, top)
}

// passOver takes the rows up to some cursor as collected. Until the next commit after it, only keys are stored.
func (p *pass) passOver(ctx context.Context, id identity, top string) error {
	p.config.Logger.Warn("taking rows as collected", zap.String("up_to", top), zap.String("by", id.Cursor))
	p.use(id)
	p.sieve.onlyRemembers, p.state.Ranges = true, ranges{}
	return p.readOn(ctx, &top)
}

// read commits the rows above one cursor and up to another, and cuts them into ranges. If those are the highest,
// each commit has the ranges up to its last row.
func (p *pass) read(ctx context.Context, after, through *string, cut *cutter, areHighest bool) error {
	// One page is sifted while the other fills, so that the server need not wait.
	spare, sifted := &page{}, make(chan error, 1)
	sifted <- nil
	turn := func() error {
		if err := <-sifted; err != nil {
			sifted <- err
			return err
		}
		full := p.pager.page
		if areHighest {
			cut.all = joined(cut.cut())
			full.ranges = slices.Clone(cut.all)
		}
		spare.reset()
		p.pager.page, spare = spare, full
		go func() { sifted <- p.sieve.commit(ctx, full) }()
		return nil
	}
	span := database.Span{Cursor: &p.relation.Columns[p.cursor], After: after, Through: through}
	err := p.relation.Read(ctx, span, p.pager.keyColumns(p.relation), func(cells [][]byte) error {
		err := p.pager.add(cells, turn)
		cut.add(cells[p.cursor])
		return err
	})
	if err == nil {
		err = turn()
	}
	return cmp.Or(<-sifted, err)
}

// readOn reads the rows above the highest cursor so far.
func (p *pass) readOn(ctx context.Context, through *string) error {
	r := &p.state.Ranges
	cut := cutter{all: slices.Clone(r.All), blank: cursorRange{ReadAt: p.now, GrewAt: p.now}}
	return p.read(ctx, r.before(len(r.All)), through, &cut, true)
}

// check looks for rows that have come, or changed, below the highest cursor.
func (p *pass) check(ctx context.Context) error {
	r := &p.state.Ranges
	counts, nulls, err := p.relation.Count(ctx, &p.relation.Columns[p.cursor], r.Floor, r.bounds())
	if err != nil {
		return err
	}
	if nulls > 0 && nulls != p.saidNulls {
		p.config.Logger.Warn("some rows wait, as their cursor is null",
			zap.String("cursor", p.state.Cursor), zap.Int64("rows", nulls))
	}
	p.saidNulls = nulls
	if err := p.readAgain(ctx, r.due(counts)); err != nil {
		return err
	}
	if p.sieve.changes > 0 { // and so there may be more, as when a table was emptied and filled again
		var rest []bool
		for _, one := range r.All {
			rest = append(rest, one.ReadAt.Before(p.now))
		}
		if err := p.readAgain(ctx, rest); err != nil {
			return err
		}
	}
	if p.collect.Remember != profiles.Forever {
		r.retire(p.now.Add(-p.collect.Remember))
	}
	return nil
}

// readAgain reads some of the ranges, with one query for neighbours, and cuts them anew.
func (p *pass) readAgain(ctx context.Context, due []bool) error {
	r := &p.state.Ranges
	var all []cursorRange
	for from, to := 0, 0; from < len(due); from = to {
		for to < len(due) && due[to] == due[from] {
			to++
		}
		stretch := r.All[from:to]
		if due[from] {
			var err error
			if stretch, err = p.readStretch(ctx, r.before(from), stretch); err != nil {
				return err
			}
		}
		all = append(all, stretch...)
	}
	r.All = joined(all) // only now, as all of their rows are committed
	return nil
}

func (p *pass) readStretch(ctx context.Context, after *string, old []cursorRange) ([]cursorRange, error) {
	top, keys := old[len(old)-1].Through, p.state.Keys
	grewAt := slices.MaxFunc(old, func(a, b cursorRange) int { return a.GrewAt.Compare(b.GrewAt) }).GrewAt
	blank := cursorRange{ReadAt: p.now, GrewAt: grewAt}
	cut := cutter{all: []cursorRange{blank}, blank: blank}
	if err := p.read(ctx, after, &top, &cut, false); err != nil {
		return nil, err
	}
	anew := cut.cut()
	anew[len(anew)-1].Through = top
	for i := 0; p.state.Keys > keys && i < len(anew); i++ {
		anew[i].GrewAt = p.now
	}
	return anew, nil
}
