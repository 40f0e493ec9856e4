package kafka

import (
	"bytes"
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/weir/internal/storage/txlog"
)

// An owner of formats-1 made no claim. It left a record of kindOldFence, its transactional id
// is the partition's name, and it may have a transaction open. Once it is fenced, it cannot
// take the partition again, as it would have to read a record of a later version.

// fenceUnclaimed fences such an owner, if the partition has had one.
func (o *owner) fenceUnclaimed(ctx context.Context) (err error) {
	if o.oldFence, err = o.reader.Get(nil, []byte{kindOldFence}); len(o.oldFence) == 0 {
		return err
	}
	id := fmt.Sprintf("%s.%d", o.slot.topic, o.slot.partition)
	return o.awaitFencing(ctx, func() error { return o.log.fence(o.session.over, id) })
}

// retireUnclaimed follows the restore, which shows whether that owner has come back since.
func (o *owner) retireUnclaimed(ctx context.Context) error {
	latest, err := o.reader.Get(nil, []byte{kindOldFence})
	if err != nil || len(latest) == 0 {
		return err
	}
	if !bytes.Equal(latest, o.oldFence) {
		return fmt.Errorf("%s: %w", o.slot, txlog.ErrReplaced)
	}
	return o.commit(ctx, nil, []*kgo.Record{newRecord(o.slot, kindOldFence, nil, nil)})
}
