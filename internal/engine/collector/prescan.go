package collector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"
	"time"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"

	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/formats/parse"
	"example.com/weir/internal/record"
)

// A file can change again within the same tick of its time stamps, so a stamp
// vouches for the content only if it was this old when the content was read.
const stampTick = 2 * time.Second

// prescanned is what one pass over a file found. With nothing set, the file went or changed meanwhile.
type prescanned struct {
	listed listedFile
	file   *catalog.File
	err    error // why it cannot be read

	copies   []*catalog.KnownFile // whose text it has, or starts with
	torn     *catalog.KnownFile   // that it starts with, and whose last record it goes on with
	replaces *catalog.KnownFile   // whose name it has, and not its text
	// unfinished means that the last record is left out, as the file's writer may go on with it.
	unfinished bool
}

// prescanAll reads the files on all cores.
func (c *Collector) prescanAll(
	ctx context.Context, files []listedFile, present map[string]source.Stat,
) ([]*prescanned, error) {
	var done, total int64
	for _, f := range files {
		total += f.stat.Size
	}
	results := make([]*prescanned, len(files))
	var progress sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(c.source.Parallel())
	for i, f := range files {
		group.Go(func() error {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			results[i] = c.prescan(ctx, f, present)
			if errors.Is(results[i].err, source.ErrUnavailable) {
				return results[i].err
			}
			if c.changedWhileRead(f, results[i].file) {
				results[i] = &prescanned{listed: f}
			}
			progress.Lock()
			defer progress.Unlock()
			done += f.stat.Size
			c.Progress(checking, done, total)
			return ctx.Err()
		})
	}
	return results, group.Wait()
}

func (c *Collector) prescan(ctx context.Context, listed listedFile, present map[string]source.Stat) *prescanned {
	if !utf8.ValidString(listed.name) {
		return &prescanned{listed: listed, err: errors.New("the file's name is not UTF-8; rename it")}
	}
	f := &catalog.File{Name: listed.name, Feeder: listed.feeder, Span: listed.span}
	if !listed.fresh {
		f.Stat = listed.stat
	}
	s := &prescanned{listed: listed, file: f}
	var err error
	switch {
	case f.Span != nil:
		err = c.surveySpan(ctx, f)
	case !isFile(f.Name):
		err = c.surveyPost(ctx, f, listed.stat.Size)
	case f.Feeder != "": // which never changes
		err = c.splitIntoBlocks(ctx, f, &digest{}, 0, listed.stat.Size)
	default:
		err = (&growthScan{Collector: c, prescanned: s, present: present}).splitNewText(ctx)
	}
	if err == nil && c.Plan.Collect.MaxBadRows != nil && len(f.Blocks) > 0 {
		err = c.countBadRows(ctx, f)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, errChanged):
		return &prescanned{listed: listed, unfinished: s.unfinished}
	case err != nil && !errors.Is(err, source.ErrUnavailable) && c.lacksFirstLine(listed):
		return &prescanned{listed: listed, unfinished: true}
	case err != nil:
		return &prescanned{listed: listed, err: err}
	}
	return s
}

// lacksFirstLine reports a file whose writer has yet to finish its first line.
func (c *Collector) lacksFirstLine(listed listedFile) bool {
	if !c.source.HasWriter(listed.name) {
		return false
	}
	d, err := c.identify(listed.name)
	return err == nil && d.firstLine == d.size
}

func (c *Collector) parseSettings() parse.Settings {
	s := parse.SettingsFor(&c.Plan.Collect.Format, c.Plan.Fields)
	s.WantAll = c.Plan.ReadsAllColumns()
	return s
}

// splitIntoBlocks covers the text from an offset, and writes all of it to d.
func (c *Collector) splitIntoBlocks(ctx context.Context, f *catalog.File, d *digest, from, sizeOnDisk int64) error {
	t, err := c.open(f.Name)
	if err != nil {
		return err
	}
	defer t.close()
	if t.Kind == "" {
		return errors.New(
			"the name does not say what format this is; set collect.format, or leave the file out of collect.from")
	}
	settings := c.parseSettings()
	t.ApplyTo(&settings)
	var text io.Reader = contextReader{ctx, t}
	if d.limit > 0 {
		text = io.LimitReader(text, d.limit)
	}
	layout, blocks, err := parse.Prescan(io.TeeReader(text, d), settings, from)
	if err != nil {
		return err
	}
	f.Content, f.Layout, f.Blocks = d.content(), &layout, blocks
	f.Direct = t.AsIs && f.Size == sizeOnDisk && len(blocks) > 0 && t.holdsAsIs(blocks[0])
	return nil
}

// countBadRows reads a file once more, to reject it before any of its records count.
func (c *Collector) countBadRows(ctx context.Context, f *catalog.File) error {
	binding, err := parse.Bind(f.Layout, &c.Plan.Collect.Format, c.Plan.Fields)
	if err != nil {
		return err
	}
	s := parse.NewScanner(f.Layout, c.Plan.Collect.MaxRecordBytes)
	row := make([]record.Value, len(c.Plan.Fields))
	var rows, bad float64
	var first parse.Error
	err = c.eachBlock(f, f.Blocks, func(block parse.Block, data []byte) bool {
		for s.Reset(block, data); s.Scan(); rows++ {
			err := s.Err
			if err == nil {
				err = binding.Parse(s.Cells, row)
			}
			if err != nil {
				bad++
				if bad == 1 {
					first = parse.Error{Line: s.Line, Reason: err.Error()}
				}
			}
		}
		return ctx.Err() == nil
	})
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	if limit := c.Plan.Collect.MaxBadRows; (limit.Percent && 100*bad <= limit.Value*rows) || (!limit.Percent && bad <= limit.Value) {
		return nil
	}
	first.Reason = fmt.Sprintf("%.0f of %.0f rows cannot be read, which is over collect.max_bad_rows. The first: %s",
		bad, rows, first.Reason)
	return &first
}

type contextReader struct {
	ctx context.Context
	io.Reader
}

func (s contextReader) Read(p []byte) (int, error) {
	if err := s.ctx.Err(); err != nil {
		return 0, err
	}
	return s.Reader.Read(p)
}
