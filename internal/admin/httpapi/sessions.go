package httpapi

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net/url"
	"strconv"
	"strings"
	"time"

	"example.com/weir/internal/admin/inspect"
	"example.com/weir/internal/admin/rpc"
	"example.com/weir/internal/record"
	"example.com/weir/internal/storage/table"
)

// Sessions is a page of open sessions, partition by partition.
type Sessions struct {
	Sessions []inspect.Session `json:"sessions"`
	Next     string            `json:"next,omitempty"`
	Missing  []string          `json:"missing,omitempty" jsonschema:"the partitions that are left out, and why"`
	Searched float64           `json:"searched" jsonschema:"about how much this page and those before have covered, from 0 to 1"`

	Periods []inspect.Period `json:"periods,omitempty" jsonschema:"in place of the sessions, on their own route"`

	cursors inspect.Cursors
}

// sessions goes through the partitions in order, and asks each one's owner.
func (c Config) sessions(r *request, w Workflow) (any, error) {
	p := w.Plan()
	page := Sessions{Sessions: []inspect.Session{}, Searched: 1}
	search := inspect.SessionSearch{Key: r.query["key"], Text: record.NewMention(r.query.Get("text"))}
	pageTime := time.Second
	if strings.HasSuffix(r.Pattern, "/periods") {
		search.Periods, search.Brief = &inspect.Periods{}, !r.query.Has("from")
	}
	if search.Brief {
		pageTime = inspect.TimePerCount
	}
	began := time.Now()
	last := p.Partition.MaxScaleFactor - 1
	var started bool
	if err := w.Inspect(r.Context(), func(_ context.Context, in *inspect.Reader) error {
		page.cursors = in.Cursors()
		search.Homes = in.Catalog.Homes(p)
		started = in.Catalog.Head.Batch > 0
		search.Mask = r.mask(in.Plan)
		return in.Catalog.CheckEdits(p)
	}); err != nil {
		return nil, err
	}
	at, err := page.cursors.Parse(r.query.Get("from"))
	limit, limitErr := r.limit()
	only, partitionErr := r.number("partition", -1, 0, last)
	openedBy, batchErr := r.number("opened_by_batch", 0, 1, math.MaxInt32)
	search.OpenedBy = uint64(openedBy)
	if err := cmp.Or(err, limitErr, partitionErr, batchErr); err != nil || !p.HasSessions() || !started {
		return page, err
	}
	if r.query.Has("key") && search.Mask.HidesKeys() {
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
		if len(page.Sessions) >= limit || (search.Limit > 0 && time.Since(began) > pageTime) {
			page.Next, page.Searched = page.cursors.Text(at), at.Share(p.Partition.MaxScaleFactor)
			break
		}
		search.From, search.Limit = at, limit-len(page.Sessions)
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
	if search.Periods != nil {
		page.Periods = search.Periods.List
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
		"key":             search.Key,
		"opened_by_batch": r.query["opened_by_batch"],
		"from":            {page.cursors.Text(search.From)},
		"partition":       {strconv.Itoa(search.From.Partition)},
	}
	if search.Periods == nil {
		query["limit"], query["text"] = []string{strconv.Itoa(search.Limit)}, r.query["text"]
	}
	err := c.askNode(r, owner, r.URL.EscapedPath()+"?"+query.Encode(), &theirs)
	page.Sessions = append(page.Sessions, theirs.Sessions...)
	for _, period := range theirs.Periods {
		search.Periods.Add(period)
	}
	if err != nil || theirs.Next == "" {
		return inspect.SessionCursor{Partition: search.From.Partition + 1}, err
	}
	return page.cursors.Parse(theirs.Next)
}
