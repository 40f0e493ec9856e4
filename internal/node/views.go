package node

import (
	"context"
	"sync"
	"time"

	"example.com/weir/internal/storage/txlog"
)

// keptViews is a log whose views stay open for a while after their use. On Kafka a new view replays
// its whole topic, which an operator would otherwise wait for with each click.
type keptViews struct {
	txlog.Log

	mu   sync.Mutex
	idle map[viewSlot]*keptView
}

type viewSlot struct {
	table     string
	partition int
}

type keptView struct {
	txlog.View
	of     *keptViews
	slot   viewSlot
	usedAt time.Time
	broken bool
}

// View returns one that nobody else is using.
func (k *keptViews) View(ctx context.Context, table string, partition int) (txlog.View, error) {
	slot := viewSlot{table, partition}
	k.mu.Lock()
	kept := k.idle[slot]
	delete(k.idle, slot)
	k.mu.Unlock()
	if kept != nil {
		if kept.Refresh(ctx) == nil {
			return kept, nil
		}
		kept.View.Close()
	}
	view, err := k.Log.View(ctx, table, partition)
	if err != nil {
		return nil, err
	}
	return &keptView{View: view, of: k, slot: slot}, nil
}

func (v *keptView) Refresh(ctx context.Context) error {
	err := v.View.Refresh(ctx)
	v.broken = v.broken || err != nil
	return err
}

func (v *keptView) Close() {
	v.of.mu.Lock()
	defer v.of.mu.Unlock()
	if v.broken || v.of.idle[v.slot] != nil {
		v.View.Close()
		return
	}
	v.usedAt, v.of.idle[v.slot] = time.Now(), v
}

// closeIdle closes the views that have not been used for some time.
func (k *keptViews) closeIdle(after time.Duration) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for slot, v := range k.idle {
		if time.Since(v.usedAt) >= after {
			v.View.Close()
			delete(k.idle, slot)
		}
	}
}
