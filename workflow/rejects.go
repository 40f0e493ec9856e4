package workflow

import (
	"context"
	"errors"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"example.com/weir/internal/ledger"
	"example.com/weir/internal/reject"
	"example.com/weir/internal/txlog"
	"example.com/weir/profiles"
)

// Filter picks rejects or duplicates. The zero value picks all.
type Filter struct {
	IDs    []string
	Reason string // whole words of it, in any letter case
	File   string // an input file's path or name
	Batch  uint64
}

func (w *Workflow) filter(f Filter) ledger.Filter {
	filter := ledger.Filter{IDs: f.IDs, Batch: f.Batch}
	if f.Reason != "" { // so that writing off the late ones spares those with a bad "plate"
		const edge = `[^\pL\pN_]`
		filter.Reason = regexp.MustCompile(`(?i)(^|` + edge + `)` + regexp.QuoteMeta(strings.ToValidUTF8(f.Reason, "\uFFFD")) + `($|` + edge + `)`)
	}
	if f.File != "" {
		filter.File = w.namesFile(f.File)
	}
	return filter
}

// namesFile tells which input files a user means: by a path from the working directory
// or from the workflow file, by where collect.after has put one, or by a name alone.
func (w *Workflow) namesFile(file string) func(name string) bool {
	absolute, _ := filepath.Abs(file) // without it, names still match
	dir, _ := filepath.Abs(w.plan.Dir)
	ending := file
	if moveTo := w.plan.Collect.After.MoveTo; w.plan.Collect.Topic != nil {
		ending = baseName(file) // as the feeder's audit has it
	} else if within, moved := strings.CutPrefix(absolute, profiles.Resolve(dir, moveTo)+"/"); moved && moveTo != "" {
		ending = within
	}
	return func(name string) bool {
		return name == path.Clean(file) || profiles.Resolve(dir, name) == absolute || strings.HasSuffix("/"+name, "/"+ending)
	}
}

// baseName cuts a folder or a topic from a name.
func baseName(name string) string { return name[strings.LastIndexAny(name, "/:")+1:] }

// Reject is a record, a whole file or an aggregate's row that was not counted.
type Reject struct {
	ID     string // empty for a file, which every batch tries again
	Batch  uint64
	File   string // empty for a row
	Line   int64
	Reason string
	Raw    []byte
	// State is open, corrected, replayed or written_off.
	State      string
	Corrected  []byte
	ReplayedIn uint64 // a batch
	Action     uint64 // the number of the latest, in the audit
}

// String says where and why, on one line.
func (r Reject) String() string { return reject.Describe(r.File, r.Line, r.Reason) }

// Settled reports whether the reject has been replayed or written off.
func (r Reject) Settled() bool { return ledger.Resolution{State: r.State}.Final() }

// Rejects visits rejected records in the order collected, settled ones too, and then rejected files.
func (w *Workflow) Rejects(ctx context.Context, o Options, f Filter, visit func(Reject) error) error {
	filter := w.filter(f)
	return w.readLedger(ctx, o, func(d *deployment, l *ledger.Ledger) error {
		err := d.view(ctx, d.topics.Rejects(), 0, func(table txlog.View) error {
			return l.EachReject(table, filter, func(e *ledger.Listed) error {
				r := Reject{
					ID: e.ID(), Batch: e.Batch.Number, Reason: e.Reason, Raw: e.Raw,
					State: e.Resolution.State, Corrected: e.Resolution.Corrected, ReplayedIn: e.Resolution.Batch, Action: e.Resolution.Action,
				}
				if e.Source != nil {
					r.File, r.Line = e.Source.Name, e.Line
				}
				return visit(r)
			})
		})
		for _, name := range slices.Sorted(maps.Keys(l.Rejected)) {
			if file := l.Rejected[name]; err == nil && f.IDs == nil && f.Batch == 0 && filter.Picks(name, file.Reason) {
				err = visit(Reject{File: name, Line: file.Line, Reason: file.Reason, State: ledger.Open})
			}
		}
		return err
	})
}

// Duplicate is a record that dedup dropped.
type Duplicate struct {
	Batch uint64 `json:"batch"`
	File  string `json:"file"`
	Line  int64  `json:"line"`
	// Raw is its text if that travelled with it, and otherwise its dedup fields.
	Raw string `json:"raw"`
}

// Duplicates visits the dropped records in the order collected.
func (w *Workflow) Duplicates(ctx context.Context, o Options, f Filter, visit func(Duplicate) error) error {
	return w.readLedger(ctx, o, func(d *deployment, l *ledger.Ledger) error {
		return d.view(ctx, d.topics.Duplicates(), 0, func(table txlog.View) error {
			return l.EachDuplicate(table, w.filter(f), func(e *ledger.Listed) error {
				return visit(Duplicate{e.Batch.Number, e.Source.Name, e.Line, string(e.Raw)})
			})
		})
	})
}

// readLedger looks at the ledger as committed. A workflow that has not run has nothing to show.
func (w *Workflow) readLedger(ctx context.Context, o Options, look func(*deployment, *ledger.Ledger) error) error {
	err := w.observe(ctx, o, func(d *deployment) error {
		return d.view(ctx, d.topics.Ledger(), 0, func(table txlog.View) error {
			l, err := ledger.Load(table)
			if err != nil {
				return err
			}
			if move := l.Settings.Move; move != nil && move.ToKafka && move.Copied {
				d.Logger.Warn("this workflow has moved to Kafka, and this is how it stood then; pass --brokers to see it now")
			}
			return look(d, l)
		})
	})
	if errors.Is(err, errNeverRan) {
		w.options(o).Logger.Info(err.Error())
		return nil
	}
	return err
}

func (d *deployment) view(ctx context.Context, table string, partition int, look func(txlog.View) error) error {
	view, err := d.log.View(ctx, table, partition)
	if err != nil {
		return err
	}
	defer view.Close()
	return look(view)
}

// observe looks at a workflow's topics without changing or creating anything.
func (w *Workflow) observe(ctx context.Context, o Options, look func(*deployment) error) error {
	return withSite(ctx, w.options(o), roleObserver, false, func(s *site) error {
		d, err := s.find(ctx, w)
		if err != nil {
			return err
		}
		return look(d)
	})
}
