package collector

import (
	"context"
	"fmt"
	"reflect"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/engine/tasks"
	"example.com/weir/internal/storage/txlog"
)

// Readers is how a collector and the processes that read for it find each other.
type Readers struct {
	Name   string // this process's
	Listen func(context.Context) (tasks.Channel, error)
	// Peers names the workflow's workers and watching collectors.
	Peers func(context.Context) (workers, collectors []string, _ error)
	// Beat is how often each side speaks.
	Beat time.Duration
	Now  func() time.Time // which need not be the batches' clock
	// LeastBytes of input are read sooner than they are handed out.
	LeastBytes int64
}

// link must not be called with no Readers.
func (c *Config) link() tasks.Link {
	return tasks.Link{
		Name:       c.Readers.Name,
		Workflow:   readingOf(c.Plan),
		Shuffle:    c.Log.(txlog.Shuffle),
		Topic:      c.Topics.Shuffle(),
		Partitions: c.Plan.Partition.MaxScaleFactor,
		Listen:     c.Readers.Listen,
		Beat:       c.Readers.Beat,
		Now:        c.Readers.Now,
		Logger:     c.Logger,
	}
}

// readingOf is the same for two plans only if they make the same frames of a block.
func readingOf(p *plan.Plan) string {
	return fmt.Sprintf("%s %x %d %s", p.Digest(), p.Reading, p.Partition.MaxScaleFactor, weirVersion())
}

// weirVersion is that of this module, in whatever program. Another may parse otherwise, or have other time zones.
func weirVersion() string {
	if build, found := debug.ReadBuildInfo(); found {
		own := reflect.TypeFor[Readers]().PkgPath()
		for _, module := range append(build.Deps, &build.Main) {
			if strings.HasPrefix(own, module.Path+"/") {
				return module.Version
			}
		}
	}
	return ""
}

// readerPool is a collector's readers.
type readerPool struct {
	*tasks.Pool // nil until there have been any
	// lookedAt is when none were found.
	lookedAt time.Time
	failure  string // that was logged

	// holders names the reader that has prescanned a file, where that has left it a copy.
	holders map[string]string
	// How long readers have taken for how much text, in this batch:
	prescans, splits pace
}

type pace struct {
	took  time.Duration
	bytes int64
}

func (p *pace) add(took time.Duration, bytes int64) { p.took, p.bytes = p.took+took, p.bytes+bytes }

func (p pace) perByte() float64 { return float64(p.took) / float64(max(1, p.bytes)) }

func (r *readerPool) dismiss() {
	if r.Pool != nil {
		r.Dismiss()
	}
	r.holders, r.prescans, r.splits = nil, pace{}, pace{}
}

func (r *readerPool) close() {
	if r.Pool != nil {
		r.Close()
	}
}

// findReaders returns how many processes would share that much input. A collector that is alone reads it itself.
func (c *Collector) findReaders(ctx context.Context, bytes int64) (readers int, err error) {
	config := c.Readers
	if config == nil || bytes <= config.LeastBytes || config.Now().Sub(c.readers.lookedAt) < config.Beat {
		return 0, nil
	}
	workers, collectors, peersErr := config.Peers(ctx)
	c.warnOfNoReaders(ctx, peersErr)
	isSelf := func(name string) bool { return name == config.Name }
	expected := slices.Compact(slices.Sorted(slices.Values(append(slices.DeleteFunc(collectors, isSelf), workers...))))
	isAlone := len(expected) == 0 || (len(expected) == 1 && isSelf(expected[0]))
	if !isAlone && c.openPool(ctx) {
		readers, err = c.readers.Muster(ctx, len(expected))
	}
	if readers == 0 {
		c.readers.lookedAt = config.Now()
	}
	return readers, err
}

// openPool reports whether there is a pool. With brokers that refuse its topics, the collector still works.
func (c *Collector) openPool(ctx context.Context) bool {
	if c.readers.Pool != nil {
		return true
	}
	err := c.Log.Create(ctx, c.Plan.Partition.MaxScaleFactor, txlog.Topic{Name: c.Topics.Shuffle()})
	if err == nil {
		c.readers.Pool, err = tasks.Open(ctx, c.link(), c.owner.Token())
	}
	c.warnOfNoReaders(ctx, err)
	return err == nil
}

// warnOfNoReaders takes nil too.
func (c *Collector) warnOfNoReaders(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil && err.Error() != c.readers.failure {
		c.readers.failure = err.Error()
		c.Logger.Warn("the collector reads all input itself, so more workers help little", zap.Error(err))
	}
}

// mostTaskBytes is about the most input in one task. A reader may have to hold that in memory.
func (c *Collector) mostTaskBytes() int64 { return 2 * int64(c.CommitBytes) }

// taskBytes is the size of the next task. Tasks shrink towards the end, so that all readers finish together.
func (c *Collector) taskBytes(leftBytes int64, readers int) int64 {
	const leastReaders = 3 // as more may join
	return min(max(leftBytes/int64(2*max(readers, leastReaders)), c.Readers.LeastBytes), c.mostTaskBytes())
}

// splitBytes is taskBytes for a split, which costs the brokers a write and a fetch in every partition.
func (c *Collector) splitBytes(leftBytes int64, readers int) int64 {
	const leastBytesPerPartition = 64 << 10
	least := min(int64(c.Plan.Partition.MaxScaleFactor)*leastBytesPerPartition, leftBytes/int64(readers))
	return min(max(c.taskBytes(leftBytes, readers), least), c.mostTaskBytes())
}

// A file counts as this much more in a task, for what it costs whatever its size.
func (c *Collector) fileBytes() int64 { return c.mostTaskBytes() / 1024 }
