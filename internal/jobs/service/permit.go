package service

import "context"

type permitKey struct{}

// WithPermit has check decide whether a call may act on a schedule of some queue. Only the
// service knows which queue that is as it acts, and which one an edit leads to.
func WithPermit(ctx context.Context, check func(queue string) error) context.Context {
	return context.WithValue(ctx, permitKey{}, check)
}

func permit(ctx context.Context, queue string) error {
	if check, found := ctx.Value(permitKey{}).(func(string) error); found {
		return check(queue)
	}
	return nil
}
