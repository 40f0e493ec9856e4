package joblog

import (
	"bytes"
	"context"
	"strings"
	"sync/atomic"
	"time"

	"example.com/weir/internal/base/retry"
	"example.com/weir/internal/connect/sink"
	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/profiles"
)

// Batches are at least this far apart, unless a full one waits, so that a busy queue makes few.
// Each leaves a row in a database's weir_batches, so those are the fewest.
const batchSpacing, tableSpacing = 200 * time.Millisecond, 5 * time.Second

const troubleBytes = 1000

// courier delivers one log of one partition.
type courier struct {
	partition *Partition
	origin    int
	kind      string
	to        *profiles.JobLog // nil if the log is no longer in the settings
	keys      table.Within

	end   atomic.Pointer[position]
	added chan struct{}
	shown atomic.Pointer[standing]

	// The rest is for the courier's goroutine.
	progress progress
	txn      txlog.Txn // the next commit, with keys as they are within the log's
	servers  sink.Servers
	lastAt   time.Time // when a batch was last delivered
}

// standing is what others see of a courier's committed progress.
type standing struct {
	delivered position
	trouble   string
}

func newCourier(p *Partition, origin int, kind string) (*courier, error) {
	c := &courier{
		partition: p,
		origin:    origin,
		kind:      kind,
		to:        p.config.Logs[kind],
		keys:      keysOf(origin, kind),
		added:     make(chan struct{}, 1),
	}
	store := c.keys.Reader(p.owner)
	var end position
	if _, err := table.Load(store, endKey, endFormat, &end); err != nil {
		return nil, err
	}
	c.end.Store(&end)
	err := c.load(store)
	c.show()
	return c, err
}

// takesLines is false for a log that only has some left.
func (c *courier) takesLines() bool { return c.to != nil && c.origin == c.partition.config.Number }

func (c *courier) show() { c.shown.Store(&standing{c.progress.Delivered, c.progress.Trouble}) }

func (c *courier) waiting() position { return c.end.Load().since(c.shown.Load().delivered) }

func (c *courier) trouble() string {
	if c.to == nil {
		return errNoDestination.Error()
	}
	return c.shown.Load().trouble
}

// run delivers batches until ctx ends, or the partition is finishing and no more can be.
func (c *courier) run(ctx context.Context) {
	defer c.servers.Close()
	backoff := retry.Backoff{Shortest: 250 * time.Millisecond, Longest: 15 * time.Second}
	for c.awaitLines(ctx) {
		err := c.awaitDue(ctx)
		isLastTry := c.isFinishing()
		if err == nil {
			err = c.deliver(ctx)
		}
		if ctx.Err() != nil {
			return
		}
		c.partition.config.Troubles.note(c, err)
		if err == nil {
			backoff.Failures = 0
			c.lastAt = time.Now()
			continue
		}
		c.servers.Close()
		if c.keepTrouble(ctx, err) != nil || isLastTry {
			return
		}
		c.pause(ctx, backoff.Next())
	}
}

// awaitLines reports whether there are some, once there are or none will come.
func (c *courier) awaitLines(ctx context.Context) bool {
	for c.waiting().Lines == 0 && c.takesLines() {
		select {
		case <-c.added:
		case <-c.partition.finishing:
			return c.waiting().Lines > 0
		case <-ctx.Done():
			return false
		}
	}
	return c.waiting().Lines > 0
}

// awaitDue lets lines gather. Files in a folder or a bucket wait for the age of their first line.
func (c *courier) awaitDue(ctx context.Context) error {
	if c.progress.Batch != nil {
		return nil
	}
	due := c.lastAt.Add(batchSpacing)
	full := position{Pieces: stretchPieces, Bytes: stretchBytes}
	switch {
	case c.to.IsTable():
		due = c.lastAt.Add(tableSpacing)
	case c.makesFiles():
		age, err := c.age(ctx)
		if err != nil {
			return err
		}
		due = time.Now().Add(c.to.MaxFileAge - age)
		full = position{Pieces: filesPieces, Bytes: filesBytes}
	}
	for time.Now().Before(due) && !c.isFinishing() && ctx.Err() == nil {
		if waiting := c.waiting(); waiting.Pieces >= full.Pieces || waiting.Bytes >= full.Bytes {
			break
		}
		c.pause(ctx, min(time.Until(due), batchSpacing))
	}
	return ctx.Err()
}

func (c *courier) makesFiles() bool { return c.to.File == "" && c.to.IsFiles() }

// age returns that of the first line that waits.
func (c *courier) age(ctx context.Context) (time.Duration, error) {
	from := c.progress.Delivered
	lines, _, err := c.readStretch(ctx, from, position{Pieces: from.Pieces + 1})
	if err != nil {
		return 0, err
	}
	text, _, _ := bytes.Cut(lines, []byte{'\n'})
	first, err := decodeLine(text)
	return max(0, c.partition.config.Now().Sub(first.At)), err
}

func (c *courier) isFinishing() bool {
	select {
	case <-c.partition.finishing:
		return true
	default:
		return false
	}
}

func (c *courier) pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-c.partition.finishing:
	case <-ctx.Done():
	}
}

// deliver delivers the batch that is under way, or else a new one.
func (c *courier) deliver(ctx context.Context) error {
	if c.to.File != "" {
		return c.appendBatch(ctx)
	}
	return c.forwardBatch(ctx)
}

// dropBatch gives up a batch whose destination has changed. Its lines are all still there.
func (c *courier) dropBatch(ctx context.Context) error {
	c.progress.Batch = nil
	return courierTable{ctx, c}.Scan([]byte(table.StateOutput), func(key, _ []byte) error {
		c.txn.Delete(bytes.Clone(key))
		return nil
	})
}

// endBatch commits that a batch is delivered.
func (c *courier) endBatch(ctx context.Context) error {
	p := &c.progress
	pieces.Delete(&c.txn, p.Delivered.Pieces, p.Batch.End.Pieces)
	p.Delivered = p.Batch.End
	p.Batch = nil
	p.Trouble = ""
	return c.commit(ctx)
}

// keepTrouble goes back to the last commit, and stores why, so that a process that has yet to try can show it.
func (c *courier) keepTrouble(ctx context.Context, cause error) error {
	if err := c.read(ctx, c.load); err != nil {
		return err
	}
	trouble := wordTrouble(cause)
	if trouble == c.progress.Trouble {
		return nil
	}
	c.progress.Trouble = trouble
	return c.commit(ctx)
}

// wordTrouble leaves out a sink's advice to run again, as a courier tries again by itself.
func wordTrouble(cause error) string {
	text := strings.TrimSuffix(strings.TrimSuffix(cause.Error(), " and run again"), ",")
	return strings.ToValidUTF8(text[:min(len(text), troubleBytes)], "")
}
