package collector

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/connect/source/upload"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/formats/parse"
	"example.com/weir/internal/record/reject"
	"example.com/weir/internal/storage/txlog"
)

// posts is the posted records as a source, beside collect.from.
type posts struct {
	view     txlog.View // nil until the first post has made the table
	soughtAt time.Time
	listed   []upload.File
	trial    []byte // stands for any post, while NewPost tries it
}

func (p *posts) close() {
	if p.view != nil {
		p.view.Close()
		p.view = nil
	}
}

// NewPost names and identifies a file for the next batch. It refuses one that a batch would reject whole.
func NewPost(ctx context.Context, config Config, key, extension string, content []byte) (_ upload.Post, err error) {
	if config.Plan.Collect.Topic != nil {
		return upload.Post{}, refused(errors.New("this workflow collects from other workflows, so post to one of those"))
	}
	f := &catalog.File{Name: upload.NewName(config.Now(), key, extension)}
	c := &Collector{Config: config, posts: posts{trial: content}}
	d := &digest{}
	err = c.splitIntoBlocks(ctx, f, d, 0, int64(len(content)))
	if err == nil && len(f.Blocks) == 0 {
		err = errors.New("there is no record in it")
	}
	if err == nil {
		err = newColumns(c.Plan).add(f)
	}
	if err == nil && c.Plan.Collect.MaxBadRows != nil {
		err = c.countBadRows(ctx, f)
	}
	if at := (&parse.Error{}); err != nil && ctx.Err() == nil {
		errors.As(err, &at)
		return upload.Post{}, refused(errors.New(reject.Describe("the body", at.Line, err.Error())))
	}
	return upload.Post{Name: f.Name, Content: content, Hash: d.content().Hash}, err
}

// surveyPost makes an idempotency key part of a post's identity, so that only a post with the same key is its
// duplicate.
func (c *Collector) surveyPost(ctx context.Context, f *catalog.File, size int64) error {
	if err := c.splitIntoBlocks(ctx, f, &digest{}, 0, size); err != nil {
		return fmt.Errorf("%w; if the workflow is not to read this post, drop it with `weir rejects write-off --file`",
			err)
	}
	if key := upload.KeyDigest(f.Name); key != "" {
		f.Hash += "-" + key
	}
	return nil
}

// CollectPosts makes a batch of the posts that wait, and does not touch collect.from.
// A flush does this first, as a sender has been told that those records are in.
func (c *Collector) CollectPosts(ctx context.Context) error {
	if err := c.finishOpenBatch(ctx); err != nil {
		return err
	}
	c.posts.soughtAt = time.Time{}
	listed, err := c.listPosted(ctx)
	listed = slices.DeleteFunc(listed, func(f listedFile) bool {
		return c.catalog.Known.Named(f.name) != nil || c.catalog.Rejected[f.name] != nil
	})
	if err != nil || len(listed) == 0 {
		return err
	}
	d := c.newBatchPlan()
	results, err := c.prescanAll(ctx, listed, nil)
	if err == nil {
		err = c.readReferences(d)
	}
	if err != nil {
		return err
	}
	var txn txlog.Txn
	rejected := c.addAll(&txn, d, results)
	c.catalog.SetRejected(&txn, slices.AppendSeq(rejected, maps.Values(c.catalog.Rejected)))
	if len(d.files) > 0 {
		c.begin(&txn, d)
	}
	if err := c.commit(ctx, &txn); err != nil {
		return err
	}
	return c.finishOpenBatch(ctx)
}

// dropPosts deletes the rejected posts that a request names by file. Nobody can take
// those away as they would a file. Each is an action in the audit, and can be posted again.
func (c *Collector) dropPosts(ctx context.Context, r *Request) (dropped bool, err error) {
	if r.File == nil || r.IDs != nil || r.Batch != 0 {
		return false, nil
	}
	c.posts.soughtAt = time.Time{}
	if _, err := c.listPosted(ctx); err != nil {
		return false, err
	}
	var txn txlog.Txn
	left := maps.Clone(c.catalog.Rejected)
	for _, f := range c.posts.listed {
		if rejected := left[f.Name]; rejected != nil && r.Picks(f.Name, rejected.Reason) {
			delete(left, f.Name)
			upload.Drop(&txn, c.Topics.Posted(), c.Topics.Receipts(), f)
			note := strings.TrimSuffix("dropped "+f.Name+": "+r.Note, ": ")
			c.catalog.Resolve(&txn, catalog.Action{At: c.Now().UTC(), Kind: catalog.WrittenOff, By: r.By, Note: note}, nil)
		}
	}
	count := len(c.catalog.Rejected) - len(left)
	if count == 0 {
		return false, nil
	}
	r.Done = count
	c.catalog.SetRejected(&txn, slices.Collect(maps.Values(left)))
	return true, c.commit(ctx, &txn)
}

func (c *Collector) listPosted(ctx context.Context) (files []listedFile, err error) {
	const seekInterval = 2 * time.Second
	p := &c.posts
	p.listed = nil
	if p.view != nil {
		err = p.view.Refresh(ctx)
	} else if time.Since(p.soughtAt) >= seekInterval {
		var found map[string]int
		found, err = c.Log.Topics(ctx, c.Topics.Posted())
		if found[c.Topics.Posted()] > 0 {
			p.view, err = c.Log.View(ctx, c.Topics.Posted(), 0)
		} else if err == nil {
			p.soughtAt = time.Now()
		}
	}
	if err == nil && p.view != nil {
		p.listed, err = upload.List(p.view)
	}
	if err != nil {
		p.close()
		return nil, txlog.Confirm(ctx, c.owner, err)
	}
	for _, f := range p.listed {
		files = append(files, listedFile{name: f.Name, stat: source.Stat{Size: int64(f.Size)}})
	}
	return files, nil
}

// recallPosted readies the posts of a batch that another collector may have planned.
func (c *Collector) recallPosted(ctx context.Context, files []*catalog.File) (err error) {
	if c.posts.view == nil && slices.ContainsFunc(files, func(f *catalog.File) bool { return upload.Is(f.Name) && f.Replay == nil }) {
		_, err = c.listPosted(ctx)
	}
	return err
}

func (c *Collector) openPosted(name string) (_ *source.File, err error) {
	content := c.posts.trial
	if c.posts.view != nil {
		content, err = upload.Read(c.posts.view, name)
	} else if content == nil {
		err = fs.ErrNotExist
	}
	return source.InMemory(content), err
}

// deletePosted deletes the listed posts that are collected, but for any that has the only whole copy of a record.
func (c *Collector) deletePosted(ctx context.Context) error {
	var txn txlog.Txn
	for _, f := range c.posts.listed {
		if known := c.catalog.Known.Named(f.Name); known != nil && !known.Keep {
			upload.Delete(&txn, c.Topics.Posted(), f)
		}
	}
	if len(txn.Writes) == 0 {
		return nil
	}
	return c.commit(ctx, &txn)
}

func (c *Collector) checkPostedTaken(ctx context.Context) error {
	files, err := c.listPosted(ctx)
	for _, f := range files {
		if c.catalog.Known.Named(f.name) == nil {
			return refused(fmt.Errorf("the records of %s are waiting, and would be left behind; "+
				"run this workflow embedded once more, and then move it", f.name))
		}
	}
	return err
}
