package lineage

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"example.com/weir/internal/connect"
	"example.com/weir/internal/connect/source/upload"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/plan"
)

// wasRenamed reports whether the manifests of another name are the workflow's own. They
// are if they list its input, unless a workflow of that name still does other work beside it.
func wasRenamed(ctx context.Context, p *plan.Plan, manifests []publishedFile) (bool, error) {
	for _, other := range Beside(p.File, manifests[0].workflow) {
		if sameInput := slices.Equal(other.Collect.From, p.Collect.From); !sameInput ||
			other.Digest() != p.Digest() || other.Forward.To != p.Forward.To {
			return false, nil
		}
	}
	from := openInput(p)
	defer from.close()
	for _, f := range slices.Backward(manifests) {
		m, err := f.read(ctx)
		if err != nil {
			return false, err
		}
		inputs := slices.DeleteFunc(m.Inputs, func(in catalog.Input) bool { return upload.Is(in.Name) })
		if len(inputs) > 0 {
			isOurs := func(in catalog.Input) bool {
				return connect.Covers(&p.Collect, in.Name) || from.wouldRead(ctx, in)
			}
			return slices.ContainsFunc(inputs, isOurs), nil
		}
	}
	return false, nil
}

// Beside returns the workflows of a name whose files are in the folder of some file.
func Beside(file, workflow string) (plans []*plan.Plan) {
	dir := filepath.Dir(file)
	entries, _ := os.ReadDir(dir) // what cannot be listed shows none
	for _, entry := range entries {
		if ending := filepath.Ext(entry.Name()); ending != ".yaml" && ending != ".yml" {
			continue
		}
		if p, err := plan.Load(filepath.Join(dir, entry.Name())); err == nil && p.Name == workflow {
			plans = append(plans, p)
		}
	}
	return plans
}
