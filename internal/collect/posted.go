package collect

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"example.com/weir/internal/format"
	"example.com/weir/internal/ledger"
	"example.com/weir/internal/posted"
	"example.com/weir/internal/reject"
	"example.com/weir/internal/source"
	"example.com/weir/internal/txlog"
)

// posts is the posted records as a source, beside collect.from.
type posts struct {
	view     txlog.View // nil until the first post has made the table
	soughtAt time.Time
	listed   []posted.File
	trial    []byte // stands for any post, while NewPost tries it
}

func (p *posts) close() {
	if p.view != nil {
		p.view.Close()
		p.view = nil
	}
}

// NewPost names and identifies a file for the next batch. It refuses one that a batch would reject whole.
func NewPost(ctx context.Context, config Config, key, extension string, content []byte) (_ posted.Post, err error) {
	if config.Plan.Collect.Topic != nil {
		return posted.Post{}, refusal{errors.New("this workflow collects from other workflows, so post to one of those")}
	}
	f := &ledger.File{Name: posted.NewName(config.Now(), key, extension)}
	c := &Collector{Config: config, posts: posts{trial: content}}
	d := &digest{}
	err = c.cutIntoBlocks(ctx, f, d, 0, int64(len(content)))
	if err == nil && len(f.Blocks) == 0 {
		err = errors.New("there is no record in it")
	}
	if err == nil {
		err = newColumns(c.Plan).add(f)
	}
	if err == nil && c.Plan.Collect.MaxBadRows != nil {
		err = c.countBadRows(ctx, f)
	}
	if at := (&format.Error{}); err != nil && ctx.Err() == nil {
		errors.As(err, &at)
		return posted.Post{}, refusal{errors.New(reject.Describe("the body", at.Line, err.Error()))}
	}
	return posted.Post{Name: f.Name, Content: content, Hash: d.content().Hash}, err
}

func (c *Collector) listPosted(ctx context.Context) (files []listedFile, err error) {
	const seekInterval = 2 * time.Second
	p := &c.posts
	if p.listed = nil; p.view != nil {
		err = p.view.Refresh(ctx)
	} else if time.Since(p.soughtAt) >= seekInterval {
		var found map[string]int
		if found, err = c.Log.Topics(ctx, c.Topics.Posted()); found[c.Topics.Posted()] > 0 {
			p.view, err = c.Log.View(ctx, c.Topics.Posted(), 0)
		} else if err == nil {
			p.soughtAt = time.Now()
		}
	}
	if err == nil && p.view != nil {
		p.listed, err = posted.List(p.view)
	}
	if err != nil {
		p.close()
		return nil, txlog.Confirm(ctx, c.owner, err)
	}
	for _, f := range p.listed {
		files = append(files, listedFile{name: f.Name, stat: ledger.Stat{Size: int64(f.Size)}})
	}
	return files, nil
}

// recallPosted readies the posts of a batch that another collector may have planned.
func (c *Collector) recallPosted(ctx context.Context, files []*ledger.File) (err error) {
	if c.posts.view == nil && slices.ContainsFunc(files, func(f *ledger.File) bool { return posted.Is(f.Name) && f.Replay == nil }) {
		_, err = c.listPosted(ctx)
	}
	return err
}

func (c *Collector) openPosted(name string) (_ *source.File, err error) {
	content := c.posts.trial
	if c.posts.view != nil {
		content, err = posted.Read(c.posts.view, name)
	} else if content == nil {
		err = fs.ErrNotExist
	}
	return source.InMemory(content), err
}

// deletePosted deletes the listed posts that are collected, but for any that has the only whole copy of a record.
func (c *Collector) deletePosted(ctx context.Context) error {
	var txn txlog.Txn
	for _, f := range c.posts.listed {
		if known := c.ledger.Known.Named(f.Name); known != nil && !known.Keep {
			posted.Delete(&txn, c.Topics.Posted(), f)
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
		if c.ledger.Known.Named(f.name) == nil {
			return refusal{fmt.Errorf("the records of %s are waiting, and would be left behind; run this workflow embedded once more, and then move it", f.name)}
		}
	}
	return err
}
