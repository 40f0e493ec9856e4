package httpapi

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strconv"
	"time"

	"example.com/weir/internal/admin/inspect"
	"example.com/weir/internal/admin/rpc"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/storage/table"
)

// Sessions is a page of open sessions, partition by partition.
type Sessions struct {
	Sessions []inspect.Session `json:"sessions"`
	Next     string            `json:"next,omitempty"`
	Missing  []string          `json:"missing,omitempty" jsonschema:"the partitions that are left out, and why"`

	cursors inspect.Cursors
	mask    inspect.Mask
}

// sessions goes through the partitions in order, and asks each one's owner.
func (c Config) sessions(r *request, w Workflow) (any, error) {
	const pageTime = time.Second
	p := w.Plan()
	page := Sessions{Sessions: []inspect.Session{}}
	began := time.Now()
	last := p.Partition.MaxScaleFactor - 1
	var started bool
	var homes plan.Homes
	if err := w.Inspect(r.Context(), func(_ context.Context, in *inspect.Reader) error {
		page.cursors = in.Cursors()
		homes = in.Catalog.Homes(p)
		started = in.Catalog.Head.Batch > 0
		page.mask = r.mask(in.Plan)
		return in.Catalog.CheckEdits(p)
	}); err != nil {
		return nil, err
	}
	at, err := page.cursors.Parse(r.query.Get("from"))
	limit, limitErr := r.limit()
	only, partitionErr := r.number("partition", -1, 0, last)
	if err := cmp.Or(err, limitErr, partitionErr); err != nil || !p.HasSessions() || !started {
		return page, err
	}
	if r.query.Has("key") && page.mask.HidesKeys() {
		return nil, errSearch
	}
	if only >= 0 {
		last = only
		if at.Partition < only {
			at = inspect.SessionCursor{Partition: only}
		}
	}
	standing := w.Standing()
	silent := map[string]error{}
	for owners := standing.Owners(); at.Partition <= last; {
		if len(page.Sessions) >= limit || time.Since(began) > pageTime {
			page.Next = page.cursors.Text(at)
			break
		}
		search := inspect.SessionSearch{Homes: homes, Key: r.query["key"], From: at, Limit: limit - len(page.Sessions)}
		isOwner := func(n rpc.Node) bool { return at.Partition < len(owners) && n.Name == owners[at.Partition] }
		owner, elsewhere := c.pickNode(r, isOwner)
		if !elsewhere {
			if at, err = page.addLocal(r, w, search); err != nil {
				return nil, err
			}
			continue
		}
		if silent[owner.Name] == nil {
			at, silent[owner.Name] = page.addRemote(r, c, owner, search)
		}
		if err := silent[owner.Name]; err != nil {
			page.Missing = append(page.Missing, fmt.Sprintf("partition %d: %v", search.From.Partition, err))
			at = inspect.SessionCursor{Partition: search.From.Partition + 1}
		}
	}
	return page, nil
}

func (page *Sessions) addLocal(
	r *request, w Workflow, search inspect.SessionSearch,
) (next inspect.SessionCursor, err error) {
	err = w.State(r.Context(), search.From.Partition, func(table table.Ranger) (err error) {
		next, err = inspect.EachSession(w.Plan(), table, search, func(s inspect.Session) error {
			for _, cells := range [][]inspect.Cell{s.Key, s.Values} {
				for i := range cells {
					cells[i].Value = inspect.JSONValue(cells[i])
				}
			}
			page.mask.Session(&s)
			page.Sessions = append(page.Sessions, s)
			return nil
		})
		return err
	})
	return next, err
}

func (page *Sessions) addRemote(
	r *request, c Config, owner rpc.Node, search inspect.SessionSearch,
) (inspect.SessionCursor, error) {
	var theirs Sessions
	query := url.Values{
		"key":       search.Key,
		"from":      {page.cursors.Text(search.From)},
		"partition": {strconv.Itoa(search.From.Partition)},
		"limit":     {strconv.Itoa(search.Limit)},
	}
	err := c.askNode(r, owner, r.URL.EscapedPath()+"?"+query.Encode(), &theirs)
	page.Sessions = append(page.Sessions, theirs.Sessions...)
	if err != nil || theirs.Next == "" {
		return inspect.SessionCursor{Partition: search.From.Partition + 1}, err
	}
	return page.cursors.Parse(theirs.Next)
}
