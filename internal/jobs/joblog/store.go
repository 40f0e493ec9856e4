package joblog

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"time"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/connect/sink"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/storage/blob"
	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/profiles"
)

// Each log of each partition has these keys:
//
//	table.QueueLogs | its origin, in 2 big-endian bytes | its kind | "/" | one of
//	  "end"             the position after its last line, which rounds write
//	  "progress"        how far its courier has got
//	  "lines/" number   a piece: some JSON lines of one round
//	  "o/" ...          what a sink keeps of the batch under way
//
// The origin is the partition that made the lines. Destinations know them by it, so it stays
// the same when they are moved to another.
var (
	endKey      = []byte("end")
	progressKey = []byte("progress")
	linesPrefix = []byte("lines/")
	pieces      = pieceLayout.At(linesPrefix)
)

var (
	endFormat      = codec.Format{Name: "the end of a queue's log", Version: 1}
	progressFormat = codec.Format{Name: "the progress of a queue's log", Version: 1}
	pieceLayout    = blob.Layout{
		Format:      codec.Format{Name: "lines of a queue's log", Version: 1},
		Compression: blob.S2,
		Decimal:     true,
	}
)

const (
	pieceBytes = 256 << 10
	// One call reads about this much, so that it keeps no round waiting.
	stretchBytes, stretchPieces = 2 << 20, 2000
)

// position is a place in a log, as the amounts before it.
type position struct {
	Pieces int   `json:"pieces"`
	Lines  int64 `json:"lines"`
	Bytes  int64 `json:"bytes"`
}

func (p position) after(piece []byte) position {
	return position{p.Pieces + 1, p.Lines + int64(bytes.Count(piece, []byte{'\n'})), p.Bytes + int64(len(piece))}
}

func (p position) since(start position) position {
	return position{p.Pieces - start.Pieces, p.Lines - start.Lines, p.Bytes - start.Bytes}
}

// progress is all that a courier commits.
type progress struct {
	Delivered position         `json:"delivered"`
	LastBatch uint64           `json:"last_batch,omitempty"`
	Batch     *batch           `json:"batch,omitempty"`     // that is under way
	Sequences map[string]int64 `json:"sequences,omitempty"` // see sink.Batch
	Trouble   string           `json:"trouble,omitempty"`
}

// batch is the lines from those that are delivered up to End. It has one of Append and Forward.
type batch struct {
	End     position    `json:"end"`
	Append  *appending  `json:"append,omitempty"`
	Forward *forwarding `json:"forward,omitempty"`
}

// appending is how far a batch has got to a plain file.
type appending struct {
	Written int   `json:"written,omitempty"` // bytes, to files that have been rotated away
	Mark    *mark `json:"mark,omitempty"`    // after which the rest is, if it is anywhere
}

// forwarding is how far a batch has got through a sink.
type forwarding struct {
	Destination string     `json:"destination"` // see fingerprint
	ID          string     `json:"id"`
	Number      uint64     `json:"number"`
	Clock       time.Time  `json:"clock"`
	Partitions  int        `json:"partitions"`
	Sealed      bool       `json:"sealed,omitempty"` // or else End moves on as the sink is given lines
	Sink        sink.State `json:"sink"`
}

func originPrefix(origin int) []byte {
	return binary.BigEndian.AppendUint16([]byte{table.QueueLogs}, uint16(origin))
}

func keysOf(origin int, kind string) table.Within { return append(originPrefix(origin), kind+"/"...) }

func originOf(key []byte) int { return int(binary.BigEndian.Uint16(key[1:])) }

// Home returns the partition, of some count, that a key under table.QueueLogs belongs in.
func Home(key []byte, partitions int) int { return originOf(key) % partitions }

// storedOrigins returns those of the logs that a table has.
func storedOrigins(store table.Ranger) (map[int]bool, error) {
	origins := map[int]bool{}
	for from := originPrefix(0); from != nil; {
		var next []byte
		err := store.Range(from, []byte{table.QueueLogs + 1}, false, func(key, _ []byte) error {
			origins[originOf(key)] = true
			next = originPrefix(originOf(key) + 1)
			return table.ErrStop
		})
		if err != nil {
			return nil, err
		}
		from = next
	}
	return origins, nil
}

// HasLines reports whether a queue's partition has any that wait.
func HasLines(store table.Reader) (found bool, _ error) {
	err := store.Scan([]byte{table.QueueLogs}, func(key, _ []byte) error {
		_, within, _ := bytes.Cut(key[len(originPrefix(0)):], []byte("/"))
		if found = bytes.HasPrefix(within, linesPrefix); found {
			return table.ErrStop
		}
		return nil
	})
	return found, err
}

// takes reports whether a kind of log has a line for an event.
func takes(kind string, e *machine.Event) bool {
	switch kind {
	case profiles.SuccessLog:
		return e.Event == string(machine.Succeeded)
	case profiles.FailureLog:
		return e.Error != ""
	}
	return true
}

// add stores the lines that the log takes of some events. It is for the partition's goroutine.
func (c *courier) add(txn *txlog.Txn, events []machine.Event) error {
	start := *c.end.Load()
	end := start
	to := c.keys.Writer(txn)
	var piece bytes.Buffer
	encoder := json.NewEncoder(&piece)
	for i := range events {
		if takes(c.kind, &events[i]) {
			if err := encoder.Encode(&events[i]); err != nil {
				return err
			}
		}
		if piece.Len() >= pieceBytes || (piece.Len() > 0 && i == len(events)-1) {
			pieces.Put(to, end.Pieces, piece.Bytes())
			end = end.after(piece.Bytes())
			piece.Reset()
		}
	}
	if end == start {
		return nil
	}
	to.Put(endKey, endFormat.Marshal(end))
	// The courier may know of them before the commit, as it can read them only after.
	c.end.Store(&end)
	select {
	case c.added <- struct{}{}:
	default:
	}
	return nil
}

// readStretch returns the lines from a position, up to a limit or as many as one call takes, and where they end.
func (c *courier) readStretch(ctx context.Context, from, limit position) (lines []byte, end position, _ error) {
	var damage error // which is the log's trouble, and no reason to stop the jobs
	end = from
	last := min(limit.Pieces, from.Pieces+stretchPieces)
	err := c.read(ctx, func(store table.Reader) error {
		for damage == nil && end.Pieces < last && len(lines) < stretchBytes {
			value, err := store.Get(nil, pieces.Key(end.Pieces))
			if err != nil {
				return err
			}
			var piece []byte
			piece, damage = pieceLayout.Decode(value)
			lines = append(lines, piece...)
			end = end.after(piece)
		}
		return nil
	})
	return lines, end, cmp.Or(err, damage)
}

func (c *courier) read(ctx context.Context, read func(table.Reader) error) error {
	return c.partition.ask(ctx, Call{read: func(all table.Reader) error { return read(c.keys.Reader(all)) }})
}

// commit commits the courier's progress, along with c.txn.
func (c *courier) commit(ctx context.Context) error {
	c.txn.Put(progressKey, progressFormat.Marshal(c.progress))
	txn := txlog.Txn{Messages: c.txn.Messages}
	to := c.keys.Writer(&txn)
	for _, w := range c.txn.Writes {
		to.Put(w.Key, w.Value)
	}
	c.txn = txlog.Txn{}
	err := c.partition.ask(ctx, Call{commit: &txn})
	if err == nil {
		c.show()
	}
	return err
}

// load takes the courier back to what it has committed.
func (c *courier) load(store table.Reader) error {
	c.txn = txlog.Txn{}
	c.progress = progress{}
	_, err := table.Load(store, progressKey, progressFormat, &c.progress)
	return err
}

// courierTable is the log's keys, as a sink reads them.
type courierTable struct {
	ctx context.Context // as a table.Reader takes none
	*courier
}

func (t courierTable) Get(dst, key []byte) ([]byte, error) {
	err := t.read(t.ctx, func(store table.Reader) (err error) {
		dst, err = store.Get(dst, key)
		return err
	})
	return dst, err
}

func (t courierTable) Scan(prefix []byte, visit func(key, value []byte) error) error {
	return t.read(t.ctx, func(store table.Reader) error { return store.Scan(prefix, visit) })
}
