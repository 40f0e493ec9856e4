package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"example.com/weir/internal/base/retry"
	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/storage/backend"
	"example.com/weir/internal/storage/pebbledb"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/internal/storage/txlog/embedded"
	"example.com/weir/internal/testkit/rig"
)

type historyCommand struct {
	Batches int `default:"100000" help:"How many batches the long history has."`
	Files   int `default:"10" help:"How many files each past batch has read."`
	Runs    int `default:"100" help:"How many tiny batches to time after each history."`
}

const (
	shortHistory   = 10 // batches
	historyRows    = 10 // in each file
	historyHeader  = "id,customer,amount"
	historySetting = `name: history
partition: {max_scale_factor: 2}
collect: {from: in, after: delete, sequence: 'usage-(\d+)', fields: {amount: int}}
steps: [aggregate: {by: [customer], values: {amount: sum(amount)}}]
forward: {to: out}
`
)

func (c *historyCommand) Run(ctx context.Context, b *bench) error {
	short := &pastWork{dir: b.path("history-short"), weir: b.path("bin", "weir"), filesPerBatch: c.Files}
	long := &pastWork{dir: b.path("history-long"), weir: short.weir, filesPerBatch: c.Files}
	if err := errors.Join(short.build(ctx, shortHistory), long.build(ctx, c.Batches)); err != nil {
		return err
	}
	unix.Sync()
	// In turns, so that both meet the same noise.
	var after [2][]rig.Usage
	for range c.Runs {
		for i, past := range []*pastWork{short, long} {
			cost, err := past.runBatch(ctx, 1)
			if err != nil {
				return err
			}
			after[i] = append(after[i], cost)
		}
	}
	fmt.Printf("A batch of one file of %d rows, embedded, whole process, %d times on %d cores.\n\n",
		historyRows, c.Runs, runtime.NumCPU())
	fmt.Printf("| | After %d batches | After %d batches and %d files | Ratio |\n|---|---|---|---|\n",
		shortHistory, c.Batches, c.Batches*c.Files)
	wall := func(u rig.Usage) time.Duration { return u.Wall }
	cpu := func(u rig.Usage) time.Duration { return u.CPU }
	row := func(title string, few, many time.Duration) {
		fmt.Printf("| %s | %.1f ms | %.1f ms | %.2f |\n",
			title, few.Seconds()*1e3, many.Seconds()*1e3, many.Seconds()/few.Seconds())
	}
	// Only the mean shows the few runs in which the database compacts.
	row("Wall, median", median(after[0], wall), median(after[1], wall))
	row("Wall, mean", meanCost(after[0], wall), meanCost(after[1], wall))
	row("CPU, median", median(after[0], cpu), median(after[1], cpu))
	row("CPU, mean", meanCost(after[0], cpu), meanCost(after[1], cpu))
	return long.checkGuards(ctx)
}

func meanCost(runs []rig.Usage, figure func(rig.Usage) time.Duration) (sum time.Duration) {
	for _, run := range runs {
		sum += figure(run)
	}
	return sum / time.Duration(len(runs))
}

// pastWork is a workflow's folder, with its state and all that it has published.
type pastWork struct {
	dir, weir, name string
	file            func(number int) (name string, text []byte)
	filesPerBatch   int
	files           int // so far
}

func (p *pastWork) path(name string) string { return filepath.Join(p.dir, name) }

func historyFile(number int) (name string, text []byte) {
	text = []byte(historyHeader + "\n")
	for row := range historyRows {
		text = fmt.Appendf(text, "%09d-%d,customer-%d,%d\n", number, row, row, 10+row)
	}
	return fmt.Sprintf("in/usage-%09d.csv", number), text
}

// build runs the first and the last few batches. To run all would take hours, so those between are copies.
func (p *pastWork) build(ctx context.Context, batches int) error {
	p.name, p.file = "history", historyFile
	err := errors.Join(os.RemoveAll(p.dir), os.MkdirAll(p.path("in"), 0o777),
		os.WriteFile(p.path("workflow.yaml"), []byte(historySetting), 0o666))
	for batch := 0; err == nil && batch < min(batches, shortHistory); batch++ {
		if batch == shortHistory/2 && batches > shortHistory {
			if err := p.copyLatestBatch(ctx, batches-shortHistory); err != nil {
				return err
			}
		}
		_, err = p.runBatch(ctx, p.filesPerBatch)
	}
	return err
}

func (p *pastWork) runBatch(ctx context.Context, files int) (rig.Usage, error) {
	for range files {
		p.files++
		name, text := historyFile(p.files)
		if err := os.WriteFile(p.path(name), text, 0o666); err != nil {
			return rig.Usage{}, err
		}
	}
	return p.expect(ctx, 0, fmt.Sprintf(`"accepted":%d,`, files*historyRows), "run", "--json")
}

// expect runs a command on the workflow, and checks how it ends and what it prints.
func (p *pastWork) expect(ctx context.Context, status int, text, command string, args ...string) (rig.Usage, error) {
	run := rig.Start(ctx, p.dir, nil, p.weir, append([]string{command, "workflow.yaml"}, args...)...)
	ended := run.Wait()
	printed := run.Stdout.String() + run.Stderr.String()
	if ended != status || !strings.Contains(printed, text) {
		return rig.Usage{}, fmt.Errorf("weir %s ends with status %d, and should with %d and %s:\n%s",
			command, ended, status, text, printed)
	}
	return run.Usage(), nil
}

// checkGuards shows that a file of a copied batch is known as one that was really read.
func (p *pastWork) checkGuards(ctx context.Context) error {
	name, text := historyFile(p.files / 2)
	_, traceErr := p.expect(ctx, 0, "out/history-", "trace", name)
	copyErr := os.WriteFile(p.path("in/again-usage-1.csv"), text, 0o666)
	_, duplicateErr := p.expect(ctx, 0, `"duplicate_files":1,`, "run", "--json")
	altered := bytes.Replace(text, []byte(",10\n"), []byte(",9\n"), 1)
	alterErr := os.WriteFile(p.path("in/altered-usage-1.csv"), altered, 0o666)
	_, heldErr := p.expect(ctx, 3, "nearly the same records as "+name, "run")
	return errors.Join(traceErr, copyErr, duplicateErr, alterErr, heldErr)
}

// copier adds batches that are like one that was run, through the catalog's own methods.
type copier struct {
	*pastWork
	plan    *plan.Plan
	topics  plan.Topics
	catalog *catalog.Catalog
	txn     txlog.Txn

	model        catalog.Batch
	modelFile    catalog.File
	modelKnown   catalog.KnownFile
	modelOutput  [][]byte
	modelStreams []txlog.Write // with the rest of their keys
}

func (p *pastWork) copyLatestBatch(ctx context.Context, copies int) (err error) {
	dir := backend.EmbeddedDir(p.path(".weir"))
	log, err := embedded.OpenAs(vfs.Default, dir, pebbledb.CommandStore, embedded.Memory{StoreBytes: 128 << 20})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, log.Close()) }()
	c := &copier{pastWork: p, topics: plan.TopicsOf("weir", p.name)}
	owner, err := log.Own(ctx, c.topics.Catalog(), 0)
	if err != nil {
		return err
	}
	defer owner.Close()
	if err := c.load(owner); err != nil {
		return err
	}
	if err := c.loadStreams(ctx, log); err != nil {
		return err
	}
	const batchesPerCommit = 100
	for done := 1; done <= copies; done++ {
		if err := c.addBatch(); err != nil {
			return err
		}
		if done%batchesPerCommit != 0 && done != copies {
			continue
		}
		c.catalog.Save(&c.txn)
		if err := errors.Join(c.catalog.Err(), ctx.Err(), owner.Commit(ctx, &c.txn)); err != nil {
			return err
		}
		c.catalog.Committed()
		c.catalog.Trim()
		c.txn = txlog.Txn{}
	}
	return awaitCompactions(ctx, filepath.Join(dir, "pebble"))
}

// awaitCompactions lets the database finish the work that real runs would have done as they went.
func awaitCompactions(ctx context.Context, dir string) error {
	var before []string
	for {
		names, err := filepath.Glob(filepath.Join(dir, "*.sst"))
		if err != nil || slices.Equal(names, before) {
			return err
		}
		before = names
		if err := retry.Sleep(ctx, 5*time.Second); err != nil {
			return err
		}
	}
}

func (c *copier) load(owner txlog.Owner) (err error) {
	if c.plan, err = plan.Load(c.path("workflow.yaml")); err != nil {
		return err
	}
	if c.catalog, err = catalog.Load(owner); err != nil {
		return err
	}
	c.model = *c.catalog.Batch(c.catalog.Head.Batch)
	file, err := c.catalog.File(catalog.Place{Batch: c.model.Number})
	if err != nil {
		return err
	}
	c.modelFile, c.modelKnown = *file, *c.catalog.Known.Named(file.Name)
	for _, output := range c.model.Outputs {
		text, err := os.ReadFile(c.path(output.Name))
		if err != nil {
			return err
		}
		c.modelOutput = append(c.modelOutput, text)
	}
	return nil
}

// addBatch leaves what a run does: the batch, its files, their numbers, its output and its manifest.
func (c *copier) addBatch() error {
	l := c.catalog
	l.Head.SkipTo(l.Head.Batch + 1) // the next run tells the partitions
	l.Head.Clock = time.Now().UTC()
	b := c.model
	b.Number, b.Since, b.Begin.Clock = l.Head.Batch, l.Head.Batch, l.Head.Clock
	renumber := strings.NewReplacer(fmt.Sprintf("-b%06d", c.model.Number), fmt.Sprintf("-b%06d", b.Number))
	b.Manifest = renumber.Replace(b.Manifest)
	b.Outputs = slices.Clone(b.Outputs)
	for i, text := range c.modelOutput {
		name := renumber.Replace(b.Outputs[i].Name)
		b.Outputs[i].Name = name
		if err := os.WriteFile(c.path(name), text, 0o666); err != nil {
			return err
		}
	}
	l.Known.Age(&c.txn, nil, l.Head.Clock, c.plan.Collect.Remember)
	files := make([]*catalog.File, c.filesPerBatch)
	for i := range files {
		files[i] = c.addFile(b.Number)
	}
	c.addStreams(&b)
	l.AddBatch(&c.txn, &b, files)
	manifest, err := json.MarshalIndent(b.ManifestWith(c.plan.Name, files), "", "  ")
	return errors.Join(err, os.WriteFile(c.path(b.Manifest), append(manifest, '\n'), 0o666))
}

func (c *copier) addFile(batch uint64) *catalog.File {
	c.files++
	name, text := c.file(c.files)
	content, _ := source.ReadContent(bytes.NewReader(text)) // memory can be read
	file, known := c.modelFile, c.modelKnown
	file.Name, file.Content = name, content
	known.Name, known.Content, known.Batch, known.Opening = name, content, batch, nil
	seed := xxh3.HashString(fmt.Sprint(string(bytes.Fields(text)[0]), file.Layout.OfFile)) // as the collector has it
	for _, row := range bytes.Fields(text)[1 : 1+catalog.OpeningRecords] {
		known.Opening = append(known.Opening, xxh3.HashSeed(row, seed))
	}
	c.catalog.Known.Add(&c.txn, &known)
	if sequence := c.plan.Collect.Sequence; sequence != nil {
		c.catalog.NoteName(&c.txn, name, sequence)
	}
	return &file
}
