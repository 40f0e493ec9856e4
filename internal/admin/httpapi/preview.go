package httpapi

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"example.com/weir/internal/admin/inspect"
	"example.com/weir/internal/admin/rpc"
	"example.com/weir/internal/engine/worker"
	"example.com/weir/internal/storage/table"
)

// exported is what a partition's owner has for another node's preview: keys and values, in turn.
type exported struct {
	State [][]byte `json:"state"`
}

// preview asks each partition's owner for the groups that it needs, and works out their rows here.
func (c Config) preview(r *request, w Workflow) (any, error) {
	var v *worker.Preview
	var mask inspect.Mask
	err := w.Inspect(r.Context(), func(_ context.Context, in *inspect.Reader) (err error) {
		mask = r.mask(in.Plan)
		v, err = in.Preview(inspect.PreviewQuery{Branch: r.query.Get("branch"), Where: r.query["where"]}, w.Now())
		return err
	})
	switch {
	case err != nil:
		return nil, err
	case mask.HidesConditions(v.Preview):
		return nil, errSearch
	case r.query.Has("partition"):
		return export(r, w, v)
	}
	found := inspect.Preview{Rows: []inspect.PreviewRow{}, Rejects: []inspect.PreviewReject{}}
	fill := func(put func(key, value []byte) error) (err error) {
		standing := w.Standing()
		owners := standing.Owners()
		for partition := 0; err == nil && partition < w.Plan().Partition.MaxScaleFactor; partition++ {
			if v.Reads(partition) {
				isOwner := func(n rpc.Node) bool { return partition < len(owners) && n.Name == owners[partition] }
				err = c.copyState(r, w, v, partition, isOwner, put)
			}
		}
		return err
	}
	err = inspect.RunPreview(r.Context(), v, fill, mask, inspect.Previewer{
		Row: func(row inspect.PreviewRow) error {
			for i := range row.Cells {
				row.Cells[i].Value = inspect.JSONValue(row.Cells[i])
			}
			found.Rows = append(found.Rows, row)
			return nil
		},
		Reject: func(reject inspect.PreviewReject) error {
			found.Rejects = append(found.Rejects, reject)
			return nil
		},
	})
	return found, err
}

// copyState visits what a preview needs of one partition.
func (c Config) copyState(
	r *request, w Workflow, v *worker.Preview, partition int, isOwner func(rpc.Node) bool,
	put func(key, value []byte) error,
) (err error) {
	// Even a request that was passed on may ask an owner, as that asks nobody.
	direct := *r
	direct.via = ""
	owner, elsewhere := c.pickNode(&direct, isOwner)
	if !elsewhere {
		return w.State(r.Context(), partition, func(state table.Ranger) error {
			return v.Export(partition, state, put)
		})
	}
	query := maps.Clone(r.query)
	query.Set("partition", strconv.Itoa(partition))
	var theirs exported
	err = c.askNode(r, owner, r.URL.EscapedPath()+"?"+query.Encode(), &theirs)
	for i := 0; err == nil && i+1 < len(theirs.State); i += 2 {
		err = put(theirs.State[i], theirs.State[i+1])
	}
	return err
}

// export answers copyState.
func export(r *request, w Workflow, v *worker.Preview) (any, error) {
	partition, err := r.number("partition", 0, 0, w.Plan().Partition.MaxScaleFactor-1)
	if err != nil {
		return nil, err
	}
	var own exported
	err = w.State(r.Context(), partition, func(state table.Ranger) error {
		return v.Export(partition, state, func(key, value []byte) error {
			own.State = append(own.State, slices.Clone(key), slices.Clone(value))
			return nil
		})
	})
	return own, err
}

// servePreview keeps a partition's state, which cannot be masked, for nodes alone. It does so before any relay.
func (c Config) servePreview(r *request) (any, error) {
	if r.query.Has("partition") && r.via == "" {
		return nil, invalid("partition is for one node's calls to another")
	}
	return c.withWorkflow(c.preview)(r)
}
