package plan

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"example.com/weir/internal/base/fsutil"
	"example.com/weir/internal/connect/database"
	"example.com/weir/internal/steps/lookup"
	"example.com/weir/profiles"
)

// fetch returns the rows of a table or a query as a reference file, which has no name.
func fetch(ctx context.Context, from *profiles.Remote) (*os.File, error) {
	file, err := fsutil.Scratch(os.TempDir())
	if err != nil {
		return nil, err
	}
	err = database.Export(ctx, from, func() (io.Writer, error) {
		return &limitedWriter{to: io.NewOffsetWriter(file, 0)}, file.Truncate(0)
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", from.RowsName(), err), file.Close())
	}
	return file, nil
}

type limitedWriter struct {
	to      io.Writer
	written int
}

func (w *limitedWriter) Write(p []byte) (int, error) {
	w.written += len(p)
	if w.written > lookup.MaxFileBytes {
		return 0, fmt.Errorf("the rows can take at most %d MB as text; select fewer", lookup.MaxFileBytes/1_000_000)
	}
	return w.to.Write(p)
}
