package node

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"example.com/weir/internal/admin/inspect"
	"example.com/weir/internal/connect/source/files"
	"example.com/weir/internal/engine/collector"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/profiles"
)

// caseRun is a test case under way. It writes down what each batch comes to.
type caseRun struct {
	folder, scratch string
	options         Options
	clock           time.Time
	chain           []*Workflow
	places          map[*plan.Output]string // as the workflow files have them, for the outputs that are shown
	lastBatch       map[*Workflow]uint64    // whose rejects have been written down
	text            bytes.Buffer
}

func runCase(ctx context.Context, o Options, c *profiles.Case, folder string) (_ []byte, err error) {
	scratch, err := os.MkdirTemp("", "weir-test-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	r := &caseRun{
		folder: folder, scratch: scratch, clock: time.Now(),
		places: map[*plan.Output]string{}, lastBatch: map[*Workflow]uint64{},
	}
	o.Now, o.Progress = func() time.Time { return r.clock }, nil
	r.options = scratchOptions(o, scratch)
	if err := r.load(c.Workflows); err != nil {
		return nil, err
	}
	for i, b := range c.Batches {
		if i > 0 && !b.Clock.IsZero() && b.Clock.Before(r.clock) {
			return nil, b.At.Errorf("the clock goes back, from %s", r.clock.UTC().Format(time.RFC3339))
		}
		if err := r.run(ctx, i+1, b); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", b.At.File, b.At.Line, err)
		}
	}
	return r.text.Bytes(), nil
}

// load loads copies of a chain's workflows, which read and write only in the scratch folder.
func (r *caseRun) load(paths []string) error {
	topics := map[string]bool{}
	for _, file := range slices.Backward(paths) {
		w, err := Load(file)
		if err != nil {
			return err
		}
		p := w.plan
		own := filepath.Join(r.scratch, "workflows", p.Name)
		isolate(p, own)
		p.GatherAll()
		for i, o := range p.Outputs {
			if o.Topic == nil || !topics[o.Topic.Topic] {
				r.places[o] = o.Place()
				if o.IsTable() { // whose server is not the same everywhere
					r.places[o] = o.Remote.Table
				}
				o.ShowIn(filepath.Join(own, fmt.Sprint(i)))
			} else {
				o.PerBatch = false
			}
		}
		if topic := p.Collect.Topic; topic != nil {
			topics[topic.Topic] = true
		}
		r.chain = slices.Insert(r.chain, 0, w)
	}
	for i, w := range r.chain {
		collect := &w.plan.Collect
		if i > 0 && collect.Topic != nil {
			continue
		}
		if collect.Topic != nil {
			collect.Topic, collect.Kind = nil, "jsonl"
		}
		collect.From = files.Instead(collect.From, "**")
		collect.Remote, collect.Marker, collect.SettleAlways = nil, "", false
		w.plan.Dir = filepath.Join(r.scratch, "input")
	}
	return os.Mkdir(filepath.Join(r.scratch, "input"), 0o700)
}

// run takes a batch through each workflow.
func (r *caseRun) run(ctx context.Context, number int, b profiles.CaseBatch) error {
	r.clock = cmp.Or(b.Clock, r.clock)
	for _, file := range b.Input {
		if err := r.addInput(file); err != nil {
			return mistake(err)
		}
	}
	if err := r.standIn(b.References); err != nil {
		return err
	}
	for _, w := range r.chain {
		heading := fmt.Sprint("# batch ", number)
		if len(r.chain) > 1 {
			heading += " of " + w.Name()
		}
		fmt.Fprintln(&r.text, heading)
		if err := r.operate(ctx, w, b); err != nil {
			return err
		}
		if err := errors.Join(r.noteRows(w), r.noteRejects(ctx, w)); err != nil {
			return err
		}
		fmt.Fprintln(&r.text)
	}
	return nil
}

// addInput copies a file, under its path within the case's folder or else under its name.
func (r *caseRun) addInput(file string) error {
	name, err := filepath.Rel(r.folder, file)
	if err != nil || !filepath.IsLocal(name) {
		name = filepath.Base(file)
	}
	content, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	copied := filepath.Join(r.scratch, "input", name)
	return errors.Join(os.MkdirAll(filepath.Dir(copied), 0o700), os.WriteFile(copied, content, 0o600))
}

// standIn has lookups and tiers read other files.
func (r *caseRun) standIn(files map[string]string) error {
	for name, file := range files {
		used := false
		for _, w := range r.chain {
			for _, reference := range w.plan.References {
				if reference.Name == name || (reference.Label != "" && reference.Label == name) {
					reference.Path, reference.Fetch, used = file, nil, true
				}
			}
		}
		if !used {
			return mistake(fmt.Errorf("references: no step reads %q", name))
		}
	}
	for _, w := range r.chain {
		for _, reference := range w.plan.References {
			if reference.Fetch != nil {
				return mistake(fmt.Errorf("a test reads no database; give the first batch a file in its place, "+
					"as in `references: {%s: rows.csv}`", reference.Label))
			}
		}
	}
	return nil
}

// operate does what a batch asks of one workflow.
func (r *caseRun) operate(ctx context.Context, w *Workflow, b profiles.CaseBatch) error {
	summary, err := w.Run(ctx, r.options, Batches{Flush: b.Flush && !b.Replay && b.Close == ""})
	if summary.Files+summary.DuplicateFiles > 0 {
		fmt.Fprintf(&r.text, "read %d, filtered %d, rejected %d, duplicates %d, conflicts %d\n", summary.Read,
			summary.Filtered, summary.Rejected+summary.RejectedRows, summary.Duplicates+summary.DuplicateRows,
			summary.Conflicts)
	}
	if err == nil && b.Replay {
		_, _, err = w.Replay(ctx, r.options, inspect.Filter{}, "", false)
	}
	if err == nil && b.Close != "" && (len(r.chain) == 1 || w.plan.Windows("") != nil) {
		_, err = w.Close(ctx, r.options, collector.Closing{Through: b.Close})
	}
	if err == nil && b.Flush {
		_, err = w.Close(ctx, r.options, collector.Closing{})
	}
	return err
}

// noteRows writes down and removes what the outputs have published.
func (r *caseRun) noteRows(w *Workflow) error {
	for _, o := range w.plan.Outputs {
		place, shown := r.places[o]
		if !shown {
			continue
		}
		err := showFiles(o.To, func(file *os.File) error {
			fmt.Fprintf(&r.text, "\n## %s\n", inspect.InBranch(w.plan.Segments[o.Segment].Branch, place))
			_, err := r.text.ReadFrom(file)
			return errors.Join(err, os.Remove(file.Name()))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// noteRejects writes down the rejects that are new, and the files that are still rejected.
func (r *caseRun) noteRejects(ctx context.Context, w *Workflow) error {
	var lines []string
	noted := r.lastBatch[w]
	err := w.Rejects(ctx, r.options, inspect.Filter{}, func(reject inspect.Reject) error {
		isRestated := reject.ReplayedIn > 0 && reject.ReplayedIn < reject.Batch
		if reject.ID != "" && (reject.Batch <= noted || isRestated) {
			return nil
		}
		r.lastBatch[w] = max(r.lastBatch[w], reject.Batch)
		if strings.Contains(reject.File, ":") { // a topic's batch, whose name differs with each run
			reject.File = ""
		}
		line := reject.String()
		if reject.File == "" {
			line += "\n    " + string(reject.Raw)
		}
		lines = append(lines, line)
		return nil
	})
	if lines != nil {
		fmt.Fprintf(&r.text, "\n## rejected\n%s\n", strings.Join(lines, "\n"))
	}
	return err
}
