package tasks

import (
	"context"
	"time"

	"example.com/weir/internal/storage/txlog"
)

// A reader takes no notices while it works. It loses those beyond this many.
const mostUnread = 1 << 12

type channel struct {
	txlog.Notices
	unread chan []byte
}

// Listen returns a Channel on a topic of notices.
func Listen(ctx context.Context, coordinator txlog.Coordinator, topic string) (_ Channel, err error) {
	c := channel{unread: make(chan []byte, mostUnread)}
	c.Notices, err = coordinator.OpenNotices(ctx, topic, func(notice []byte) {
		select {
		case c.unread <- notice:
		default:
		}
	})
	return c, err
}

func (c channel) Next(ctx context.Context, wait time.Duration) ([]byte, error) {
	if len(c.unread) > 0 {
		return <-c.unread, nil
	}
	select {
	case notice := <-c.unread:
		return notice, nil
	case <-time.After(wait):
		return nil, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
