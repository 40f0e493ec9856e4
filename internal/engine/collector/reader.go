package collector

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"example.com/weir/internal/connect"
	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/formats/parse"
)

// blockBuffers holds the text of blocks while they are parsed.
var blockBuffers = sync.Pool{New: func() any { return new([parse.BlockBytes]byte) }}

// reader reads units in a workflow's format. It knows nothing of the catalog, and is safe for concurrent use.
type reader struct {
	plan    *plan.Plan
	open    func(source.Unit) (*source.Text, error)
	sources connect.Sources
	// lifetime ends the fetching of input, which happens wherever a unit is opened.
	lifetime context.Context
	spool    *spool
	*keptOpen
}

// keptOpen is the files that a reader has open from one split to the next.
type keptOpen struct {
	parked atomic.Pointer[blockReader]
	held   atomic.Pointer[heldFile]
}

func newReader(ctx context.Context, config Config) reader {
	r := reader{plan: config.Plan, sources: newSources(config), lifetime: ctx, keptOpen: &keptOpen{}}
	r.open = func(unit source.Unit) (*source.Text, error) { return r.sources.Of(unit.Name).Open(ctx, unit) }
	if config.Scratch != "" {
		r.spool = &spool{dir: config.Scratch}
	}
	return r
}

// mutable returns the source that a name is from, if its units can change. Otherwise it returns nil.
func (r reader) mutable(name string) source.Mutable {
	m, _ := r.sources.Of(name).(source.Mutable)
	return m
}

// shared returns the source that a name is from, if any process can read it. Otherwise it returns nil.
// A member of an archive is not shared, as each reader would fetch and unpack all of that.
func (r reader) shared(name string) source.Shared {
	if _, isMember := source.ArchiveOf(name); isMember {
		return nil
	}
	s, _ := r.sources.Of(name).(source.Shared)
	return s
}

// closeFiles closes the files that are kept open between splits, and drops the spool.
func (r reader) closeFiles() {
	r.park(nil)
	r.letGo()
	r.spool.drop()
}

// dropCopies frees all that is kept of the input. No unit may be open.
func (r reader) dropCopies() {
	r.closeFiles()
	for _, s := range r.sources.All() {
		if m, isMutable := s.(source.Mutable); isMutable {
			m.DropCopies()
		}
	}
}

func (r reader) close() {
	r.dropCopies()
	for _, s := range r.sources.All() {
		s.Close()
	}
}

func parseSettings(p *plan.Plan) parse.Settings {
	s := parse.SettingsFor(&p.Collect.Format, p.Fields)
	s.WantAll = p.ReadsAllColumns()
	return s
}

// identify returns the digest of a file's text, and of its prefixes of some sizes, which must rise.
func (r reader) identify(name string, prefixSizes ...int64) (*digest, error) {
	return r.identifyUnit(source.Unit{Name: name}, prefixSizes...)
}

func (r reader) identifyUnit(unit source.Unit, prefixSizes ...int64) (*digest, error) {
	text, err := r.open(unit)
	if err != nil {
		return nil, err
	}
	defer text.Close()
	d := &digest{prefixSizes: prefixSizes}
	_, err = io.Copy(d, text)
	return d, err
}

// splitIntoBlocks reads a file's text, and writes all of it to d. It gives the file its Content,
// its Layout, and Blocks that cover the text from an offset on. storedSize is the size that was listed.
func (r reader) splitIntoBlocks(ctx context.Context, f *catalog.File, d *digest, from, storedSize int64) error {
	text, err := r.open(unitOf(f))
	if err != nil {
		return err
	}
	defer text.Close()
	if text.Kind == "" {
		return errNoFormat(f.Name)
	}
	settings := parseSettings(r.plan)
	text.ApplyTo(&settings)
	spooled := r.spool.watch(text, &settings)
	var in io.Reader = contextReader{ctx, text}
	if d.limit > 0 {
		in = io.LimitReader(in, d.limit)
	}
	layout, blocks, err := parse.Prescan(io.TeeReader(in, d), settings, max(from, text.Preamble))
	if err != nil {
		return err
	}
	for i := range blocks {
		blocks[i].Line += text.LineOffset
	}
	f.Content = d.content()
	if d.limit == 0 { // or else the text may not be at its end
		spooled(f.Content)
	}
	f.Layout = &layout
	f.Blocks = blocks
	f.Direct = text.AsIs && f.Size == storedSize && len(blocks) > 0 && holdsBlock(text.File, blocks[0])
	return nil
}

func errNoFormat(name string) error {
	how := ""
	if _, isMember := source.ArchiveOf(name); isMember {
		how = ", which can choose members, as in/*.zip/**/*.csv does"
	}
	return errors.New("the name does not say what format this is; " +
		"set collect.format, or leave the file out of collect.from" + how)
}

// contextReader fails once its context has ended.
type contextReader struct {
	ctx context.Context
	io.Reader
}

func (r contextReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	source.NoteProgress(r.ctx)
	return r.Reader.Read(p)
}

// holdsBlock reports whether a block of the text stands at the same offset in the stored file.
func holdsBlock(stored *source.File, block parse.Block) bool {
	var hash xxh3.Hasher
	size := int64(block.Size)
	_, err := io.CopyN(&hash, io.NewSectionReader(stored, block.Offset, size), size) // whose buffer is no larger
	return err == nil && hash.Sum64() == block.Hash
}

// readOpening gives a file its Opening, the hashes of its first records. Its blocks must cover all of it.
func (r reader) readOpening(f *catalog.File) error {
	s := parse.NewScanner(f.Layout, r.plan.Collect.MaxRecordBytes)
	hash := f.Layout.RecordHasher()
	f.Opening = catalog.Opening{}
	return r.eachBlock(f, f.Blocks, func(block parse.Block, data []byte) bool {
		s.Reset(block, data)
		for f.Opening.Whole() && s.Scan() {
			f.Opening = append(f.Opening, hash(s.Raw))
		}
		return f.Opening.Whole()
	})
}
