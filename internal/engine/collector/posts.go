package collector

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"example.com/weir/internal/connect"
	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/connect/source/upload"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/record/reject"
	"example.com/weir/internal/storage/txlog"
)

// NewPost names and identifies posted records for a later batch. It refuses any that the batch would reject whole.
func NewPost(ctx context.Context, config Config, key, extension string, content []byte) (upload.Post, error) {
	p := config.Plan
	if !connect.TakesPosts(&p.Collect) {
		return upload.Post{}, refused(
			errors.New("this workflow collects from other workflows, so post to one of those"),
		)
	}
	f := &catalog.File{Name: upload.NewName(config.Now(), key, extension)}
	err := prescanPost(ctx, p, f, content)
	if err != nil && ctx.Err() == nil {
		return upload.Post{}, refused(errors.New(reject.Describe("the body", lineOf(err), err.Error())))
	}
	return upload.Post{Name: f.Name, Content: content, Hash: f.Hash}, err
}

// prescanPost reads a post that is not stored yet, as its batch will.
func prescanPost(ctx context.Context, p *plan.Plan, f *catalog.File, content []byte) error {
	r := reader{plan: p, keptOpen: &keptOpen{}, open: func(unit source.Unit) (*source.Text, error) {
		return source.FileText(unit.Name, source.InMemory(content), &p.Collect.Format)
	}}
	if err := r.splitIntoBlocks(ctx, f, &digest{}, 0, int64(len(content))); err != nil {
		return err
	}
	if len(f.Blocks) == 0 {
		return errors.New("there is no record in it")
	}
	if err := newColumns(p).add(f); err != nil {
		return err
	}
	return r.checkBadRows(ctx, f)
}

// listPosts returns every post that has been accepted and not deleted.
func (c *Collector) listPosts(ctx context.Context) ([]source.Unit, error) {
	if c.reader.sources.Posts == nil {
		return nil, nil
	}
	listing, err := c.reader.sources.Posts.ListNow(ctx, c.cursor())
	return listing.Units, c.confirm(ctx, err)
}

// collectPosts makes a batch of the posts that wait, and does not touch collect.from.
// A flush or a close does this first, as a sender has been told that those records are in.
func (c *Collector) collectPosts(ctx context.Context) error {
	if err := c.finishOpenBatch(ctx); err != nil {
		return err
	}
	posts, err := c.listPosts(ctx)
	posts = slices.DeleteFunc(posts, func(post source.Unit) bool {
		return c.catalog.Known.Named(post.Name) != nil || c.catalog.Rejected[post.Name] != nil
	})
	if err != nil || len(posts) == 0 {
		return err
	}
	next := c.newBatchPlan()
	results, err := c.prescanAll(ctx, posts, nil)
	if err != nil {
		return err
	}
	if err := c.readReferences(next); err != nil {
		return err
	}
	var txn txlog.Txn
	rejected := c.addAll(&txn, next, results)
	c.catalog.SetRejected(&txn, slices.AppendSeq(rejected, maps.Values(c.catalog.Rejected)))
	if len(next.files) > 0 {
		if err := c.begin(ctx, &txn, next); err != nil {
			return err
		}
	}
	if err := c.commit(ctx, &txn); err != nil {
		return err
	}
	return c.finishOpenBatch(ctx)
}

// dropRejected drops the rejected posts, feeders' batches, rows and members of archives that a request names by file.
// Nobody can take those away as they would a file. Each is an action in the audit. A post can be posted again.
func (c *Collector) dropRejected(ctx context.Context, r *Request) (dropped bool, _ error) {
	if r.File == nil || r.IDs != nil || r.Text != nil || r.Batch != 0 || r.Through != 0 {
		return false, nil
	}
	posts, err := c.listPosts(ctx)
	if err != nil {
		return false, err
	}
	var txn txlog.Txn
	left := maps.Clone(c.catalog.Rejected)
	for _, name := range slices.Sorted(maps.Keys(left)) {
		switch {
		case !r.Picks(name, left[name].Reason):
			continue
		case c.Plan.Collect.Topic != nil || (c.Plan.Collect.Remote.IsDatabase() && !upload.Is(name)):
			c.catalog.Known.Add(&txn, &catalog.KnownFile{Name: name, Batch: c.catalog.Head.Batch, Withdrawn: true})
		case slices.ContainsFunc(posts, func(post source.Unit) bool { return post.Name == name }):
			c.reader.sources.Posts.Drop(&txn, name)
		case c.canDropMember(r, left[name]):
			c.dropMember(&txn, left[name])
		default:
			continue
		}
		delete(left, name)
		note := strings.TrimSuffix("dropped "+name+": "+r.Note, ": ")
		c.catalog.Resolve(&txn, catalog.Action{At: c.Now().UTC(), Kind: catalog.WrittenOff, By: r.By, Note: note}, nil)
	}
	count := len(c.catalog.Rejected) - len(left)
	if count == 0 {
		return false, nil
	}
	r.Done = count
	c.catalog.SetRejected(&txn, slices.Collect(maps.Values(left)))
	return true, c.commit(ctx, &txn)
}
