package collector

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/formats/parse"
	"example.com/weir/internal/record"
)

// Of a file that has too many bad rows, this much is kept to show.
const sampledRows, sampledRowBytes = 1000, 1000

// badRowsError is the error for a file that is over collect.max_bad_rows.
type badRowsError struct {
	error
	version string
	count   int64
	sample  []catalog.BadRow
}

func (e *badRowsError) Unwrap() error { return e.error }

// checkBadRows rejects a file that is over collect.max_bad_rows, if that is set.
// It reads the file once more, so that this is known before any of its records count.
func (r reader) checkBadRows(ctx context.Context, f *catalog.File) error {
	p := r.plan
	limit := p.Collect.MaxBadRows
	if limit == nil || len(f.Blocks) == 0 {
		return nil
	}
	binding, err := parse.Bind(f.Layout, &p.Collect.Format, p.Fields)
	if err != nil {
		return err
	}
	s := parse.NewScanner(f.Layout, p.Collect.MaxRecordBytes)
	row := make([]record.Value, len(p.Fields))
	var rows, bad float64
	var sample []catalog.BadRow
	err = r.eachBlock(f, f.Blocks, func(block parse.Block, data []byte) bool {
		s.Reset(block, data)
		for s.Scan() {
			rows++
			err := s.Err
			if err == nil {
				err = binding.Parse(s.Cells, row)
			}
			if err == nil {
				continue
			}
			bad++
			if bad <= sampledRows {
				raw := strings.ToValidUTF8(string(s.Raw[:min(len(s.Raw), sampledRowBytes)]), "\uFFFD")
				sample = append(sample, catalog.BadRow{Line: s.Line, Reason: err.Error(), Raw: raw})
			}
		}
		return ctx.Err() == nil
	})
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	within := bad <= limit.Value
	if limit.Percent {
		within = 100*bad <= limit.Value*rows
	}
	if within {
		return nil
	}
	reason := fmt.Sprintf("%.0f of %.0f rows cannot be read, which is over collect.max_bad_rows. The first: %s",
		bad, rows, sample[0].Reason)
	return &badRowsError{&parse.Error{Line: sample[0].Line, Reason: reason}, f.Hash, int64(bad), sample}
}
