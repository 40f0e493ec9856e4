package collector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"example.com/weir/internal/base/cpu"
	"example.com/weir/internal/base/fsutil"
	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/connect/source/files"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/history"
	"example.com/weir/internal/formats/avro"
	"example.com/weir/internal/formats/parse"
	"example.com/weir/profiles"
)

// Finder finds the input of earlier batches, by its content: in history, in history.store,
// or where the source has left it. It serves one batch at a time.
type Finder struct {
	lifetime context.Context
	workflow *profiles.Workflow // as it is now
	files    *files.Finder
	history  *history.Reader

	// fresh opens a file that has yet to be collected. It may be nil.
	fresh func(source.Unit) (*source.Text, error)
	found sync.Map // an opener by name
}

type opener func() (*source.Text, error)

// NewFinder returns one that must be closed. The config is that of the workflow as it is deployed.
func NewFinder(
	ctx context.Context, config Config, kept *history.Reader, fresh func(source.Unit) (*source.Text, error),
) *Finder {
	w := config.Plan.Workflow
	found := files.NewFinder(source.Config{Workflow: w, Logger: config.Logger, Scratch: config.Scratch})
	return &Finder{lifetime: ctx, workflow: w, files: found, history: kept, fresh: fresh}
}

// Close ends its connections.
func (fi *Finder) Close() { fi.files.Close() }

func (fi *Finder) forget() {
	fi.found.Clear()
	fi.files.DropCopies()
}

func (fi *Finder) open(unit source.Unit) (*source.Text, error) {
	open, found := fi.found.Load(unit.Name)
	if !found {
		return nil, fs.ErrNotExist
	}
	return open.(opener)()
}

// earlierInput stands in for the source of a collector that reads from a Finder.
type earlierInput struct{ source.Source }

func (earlierInput) Traits() source.Traits { return source.Traits{Stays: true} }

func (earlierInput) Resume(context.Context, source.Cursor, []source.Unit) error { return nil }

func (earlierInput) Close() {}

// prescan finds a recipe's files, and returns them ready to be read. It names all that it cannot find.
func (fi *Finder) prescan(ctx context.Context, r reader, batch uint64, recipe *Recipe) ([]*catalog.File, error) {
	planned, failures := make([]*catalog.File, len(recipe.Files)), make([]error, len(recipe.Files))
	var group errgroup.Group
	group.SetLimit(cpu.Count)
	for i, was := range recipe.Files {
		f := was.AsRead()
		planned[i] = f
		if !f.Withdrawn && f.DuplicateOf == "" {
			group.Go(func() error {
				failures[i] = (&search{Finder: fi, reader: r, batch: batch, then: recipe.Then, file: f}).run(ctx)
				return nil
			})
		}
	}
	_ = group.Wait() // none fails

	for i, err := range failures {
		if errors.Is(err, errUnreadable) {
			recipe.Unreadable(recipe.Files[i])
		}
		if err != nil && recipe.Missing != nil && ctx.Err() == nil {
			recipe.Missing(recipe.Files[i], err)
			planned[i], failures[i] = recipe.Files[i].AsRead(), nil
			planned[i].Withdrawn = true
		}
	}

	const mostNamed = 10
	failures = slices.DeleteFunc(failures, func(err error) bool { return err == nil })
	if i := slices.IndexFunc(failures, func(err error) bool { return errors.Is(err, source.ErrUnavailable) }); i >= 0 {
		return nil, sourceError(failures[i])
	}
	if len(failures) > mostNamed {
		failures = append(failures[:mostNamed], fmt.Errorf("and so are %d more files", len(failures)-mostNamed))
	}
	return planned, cmp.Or(ctx.Err(), refused(errors.Join(failures...)))
}

var errUnreadable = errors.New("cannot be read")

// search is for one file.
type search struct {
	*Finder
	reader reader
	batch  uint64
	then   *profiles.Workflow
	file   *catalog.File
	seen   bool // something has its name
}

func (s *search) run(ctx context.Context) error {
	f := s.file
	found, err := s.tryEach(ctx)
	switch {
	case err != nil && !errors.Is(err, source.ErrUnavailable):
		return fmt.Errorf("%s, of batch %d, %w: %w", f.Name, s.batch, errUnreadable, err)
	case err != nil || found:
		return err
	case s.seen:
		return fmt.Errorf("%s has changed since batch %d collected it; put it back as it was, "+
			"or back that version out too, with `weir back-out`", f.Name, s.batch)
	}
	return fmt.Errorf("%s, which batch %d collected, is missing; put it back as it was, or back it out too. "+
		"To keep input for corrections, move it with collect.after, or set history.store", f.Name, s.batch)
}

func (s *search) tryEach(ctx context.Context) (found bool, err error) {
	f := s.file
	if f.Spool != nil {
		return s.try(ctx, s.openSpooled)
	}
	tryName := func(name string) (bool, error) {
		return s.try(ctx, func(format *profiles.Format) (*source.Text, error) {
			stored, err := s.files.Open(s.lifetime, name)
			if err != nil {
				return nil, err
			}
			s.seen = s.seen || name == f.Name
			return source.FileText(name, stored, format)
		})
	}
	tryCopies := func(copiesIn func(store string) []string) {
		for _, w := range []*profiles.Workflow{s.workflow, s.then} {
			if f.Copy == "" || w.History.Store == "" || found || err != nil {
				continue
			}
			for _, name := range copiesIn(fsutil.Absolute(profiles.Resolve(s.workflow.Dir, w.History.Store))) {
				if !found && err == nil {
					found, err = tryName(name)
				}
			}
		}
	}
	tryCopies(func(store string) []string { return []string{filepath.Join(store, f.Copy)} })
	for _, name := range []string{f.Name, f.SameAs} {
		if name != "" && !found && err == nil {
			found, err = s.files.Search(ctx, name, &s.then.Collect, tryName)
		}
	}
	tryCopies(func(store string) []string { return laterCopies(store, f.Copy) })
	return found, err
}

func (s *search) openSpooled(format *profiles.Format) (*source.Text, error) {
	f, spool := s.file, s.file.Spool
	if !spool.Whole && s.fresh != nil {
		return s.fresh(unitOf(f))
	} else if !spool.Whole {
		return nil, fs.ErrNotExist
	}
	stream := history.Stream{Batch: s.batch, Kind: history.Input, Writer: spool.Writer}
	if spool.Shelved {
		stream.Batch = history.Shelf
	}
	kept, err := s.history.OpenText(stream, spool.Size)
	if err != nil {
		return nil, err
	}
	if !spool.Generated {
		return source.FileText(f.Name, &source.File{SectionReader: kept}, format)
	}
	text := source.JSONLines(kept)
	if spool.Avro {
		text.AsAvro(func(id uint32) (avro.Definition, error) { return spool.Schemas[id], nil })
	}
	text.Preamble, text.LineOffset = spool.Preamble, spool.LineOffset
	return text, nil
}

// try prescans a text as the file, and reports whether it starts with what was collected.
func (s *search) try(ctx context.Context, open func(*profiles.Format) (*source.Text, error)) (bool, error) {
	f, r := s.file, s.reader
	want := f.Content
	want.Hash, _, _ = strings.Cut(want.Hash, "-") // after which is the key of a post
	now := func() (*source.Text, error) { return open(&r.plan.Collect.Format) }
	r.open = func(source.Unit) (*source.Text, error) { return now() }

	tried := *f
	err := r.splitIntoBlocks(ctx, &tried, &digest{limit: want.Size}, f.From, want.Size)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, source.ErrChanged) {
		return false, nil
	}
	if err != nil || tried.Content != want {
		// Either it is another text, or the workflow has since been given another format or encoding.
		same, whole, unread := hasText(func() (*source.Text, error) { return open(&s.then.Collect.Format) }, want)
		if !same {
			return false, unread
		}
		if err == nil && whole && f.From == 0 && f.Until == 0 {
			err = r.splitIntoBlocks(ctx, &tried, &digest{}, 0, want.Size)
		} else if err == nil {
			err = errors.New("only a part of it was collected, and in another encoding")
		}
	}
	if f.Until > 0 {
		tried.Blocks = slices.DeleteFunc(tried.Blocks, func(b parse.Block) bool { return b.Offset >= f.Until })
	}
	if err == nil {
		s.found.Store(f.Name, opener(now))
		err = r.checkBadRows(ctx, &tried)
	}
	if tried.Content == want {
		tried.Content = f.Content
	}
	*f = tried
	return err == nil, err
}

// hasText reports whether a text starts with some content, and whether that is all of it.
func hasText(open opener, want source.Content) (starts, whole bool, _ error) {
	d := &digest{prefixSizes: []int64{want.Size}}
	text, err := open()
	if err == nil {
		defer text.Close()
		_, err = io.Copy(d, text)
	}
	if errors.Is(err, source.ErrUnavailable) {
		return false, false, err
	}
	return err == nil && d.startsWith(want), d.size == want.Size, nil
}
