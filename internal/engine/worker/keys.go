package worker

import (
	"context"
	"slices"
	"time"

	"example.com/weir/dedup"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/storage/table"
)

const (
	// A partition that gets no batch for this long is idle. One that has work waiting does that first.
	idleAfter = 200 * time.Millisecond
	// An idle partition whose keys take this much looks every second whether its share of memory has shrunk.
	notableKeyBytes = 1 << 20
)

// laterKeys is the keys of a later dedup.
type laterKeys struct {
	*dedup.Set
	within table.Within
}

// keyLimits is for each of the plan's dedups.
func (c *Config) keyLimits() dedup.Limits { return c.Budget.keyLimits(max(1, c.Plan.Dedups())) }

func (c *Config) keyConfig(keep time.Duration) dedup.Config {
	return dedup.Config{Keep: keep, Limits: c.keyLimits(), Scratch: c.Scratch}
}

// readyKeys readies those of the first dedup for a batch. They expire a commit at a time, as history keeps them.
func (t *task) readyKeys(ctx context.Context) (err error) {
	if t.dedup == nil && t.Plan.Dedup != nil && t.isRerun() && !t.script.Deduplicated {
		if t.dedup, err = dedup.Open(ctx, t.owner, t.keyConfig(t.Plan.Dedup.Keep)); err != nil {
			return err
		}
	}
	for cp := &t.checkpoint; cp.Expiring && t.dedup != nil; {
		done, err := t.dedup.ExpireSome(t.begin.ForgetBefore.UnixMilli(), t.Budget.commitBytes())
		cp.Expiring = !done
		if err == nil && !done {
			err = t.commitAs(ctx, true)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// openLaterKeys returns the keys of a later dedup, which stay open from batch to batch.
func (t *task) openLaterKeys(ctx context.Context, stage *plan.Stage) (laterKeys, error) {
	within := keysOf(stage, t.begin.Homes)
	keys, open := t.laterKeys[stage]
	if open && slices.Equal(keys.within, within) {
		return keys, nil
	}
	if open { // before the first batch told that the stage's state is under another name
		keys.Close()
	}
	set, err := dedup.Open(ctx, within.Reader(t.owner), t.keyConfig(stage.Dedup.Keep))
	if err != nil {
		return laterKeys{}, err
	}
	t.laterKeys[stage] = laterKeys{set, within}
	return t.laterKeys[stage], nil
}

func (t *task) keySets() (sets []*dedup.Set) {
	if t.dedup != nil {
		sets = append(sets, t.dedup)
	}
	for _, stage := range t.Plan.Stateful() {
		if keys, open := t.laterKeys[stage]; open {
			sets = append(sets, keys.Set)
		}
	}
	return sets
}

// tendKeys is for an idle partition. It keeps the keys within their share of memory, and in a
// lasting process loads them, so that no batch has to. It returns when to do so again.
func (t *task) tendKeys(ctx context.Context) (again time.Duration, _ error) {
	for _, stage := range t.Plan.Stateful() {
		if stage.Dedup != nil && t.Lasting {
			if _, err := t.openLaterKeys(ctx, stage); err != nil {
				return 0, err
			}
		}
	}
	again = time.Minute
	for _, set := range t.keySets() {
		err := set.Fit(t.keyLimits())
		if err == nil && t.Lasting {
			err = set.Load()
		}
		if err != nil {
			return 0, err
		}
		if set.SizeBytes() >= notableKeyBytes {
			again = time.Second
		}
	}
	return again, nil
}

func (t *task) closeKeys() {
	for _, set := range t.keySets() {
		set.Close()
	}
}
