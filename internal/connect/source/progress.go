package source

import "context"

type progressKey struct{}

// WithProgress returns a context that tells slow work from work that hangs. note is called from any goroutine.
func WithProgress(ctx context.Context, note func()) context.Context {
	return context.WithValue(ctx, progressKey{}, note)
}

// NoteProgress tells whoever watches the context, if anyone does, that some input has been read.
func NoteProgress(ctx context.Context) {
	if note, watched := ctx.Value(progressKey{}).(func()); watched {
		note()
	}
}
