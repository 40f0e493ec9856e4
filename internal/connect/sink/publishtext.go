package sink

import (
	"context"
	"errors"

	"example.com/weir/internal/formats/encode"
)

// PublishText publishes one file with what text returns, which is not called if
// an earlier owner has committed that. Commit the state afterwards, and then call
// sweep. The state is then ready for the next file.
func PublishText(
	ctx context.Context, b *Batch, o Output, state *State, text func() ([]byte, error),
) (name string, sweep func(context.Context) error, err error) {
	o.Encoder = encode.New(o.Forward, nil)
	w, err := openFiles(b, o, &state.Files)
	if err != nil {
		return "", nil, err
	}
	defer w.Close()
	resumed := w.state.Begun > 0
	if !resumed {
		f := &file{Number: 1}
		if f.buf, err = text(); err != nil {
			return "", nil, err
		}
		w.state.Begun = 1
		if err := w.seal(f); err != nil {
			return "", nil, err
		}
		if err := b.Commit(ctx); err != nil {
			return "", nil, err
		}
	}
	published, err := w.Publish(ctx)
	if resumed && errors.Is(err, errVanished) { // its folder was removed
		*state = State{}
		return PublishText(ctx, b, o, state, text)
	}
	if err != nil {
		return "", nil, err
	}
	w.state, *state = new(state.Files), State{}
	return published[0].Name, w.Sweep, nil
}
