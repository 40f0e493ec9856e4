package correction

import (
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/engine/worker"
	"example.com/weir/internal/record"
)

// cast is the claims that a pass meets, as its batches need them.
type cast struct {
	rivals   map[string]map[string][]worker.Rival
	into, of map[uint64][]*claim // late records by the batch that they count in; and all by their own
}

func (c *claims) cast() *cast {
	cast := &cast{
		rivals: map[string]map[string][]worker.Rival{}, into: map[uint64][]*claim{}, of: map[uint64][]*claim{},
	}
	for _, met := range c.inOrder() {
		cast.of[met.batch] = append(cast.of[met.batch], met)
		if met.Late != nil {
			cast.into[met.Since] = append(cast.into[met.Since], met)
			continue
		}
		if cast.rivals[met.Stage] == nil {
			cast.rivals[met.Stage] = map[string][]worker.Rival{}
		}
		rivals, rival := cast.rivals[met.Stage], worker.Rival{Batch: met.batch, Since: met.Since, Origin: met.Origin}
		rivals[string(met.Rival.Key)] = append(rivals[string(met.Rival.Key)], rival)
	}
	return cast
}

// lateRecords is those that count in one batch.
type lateRecords struct {
	files    []*catalog.File // that the batch lists as their origins
	claims   []*claim
	fileOf   []int    // by claim, in files
	branches []string // likewise
}

func (c *cast) lateIn(batch uint64, p *plan.Plan, homes plan.Homes, failed map[claimKey]bool) (late lateRecords) {
	indexes := map[catalog.Root]int{}
	for _, met := range c.into[batch] {
		stage := met.stageIn(p, homes)
		if stage == nil { // as in a rerun, which will find it anew
			failed[met.key()] = true
			continue
		}
		root := *met.source.Root
		if _, listed := indexes[root]; !listed {
			indexes[root] = len(late.files)
			late.files = append(late.files, &catalog.File{
				Name: met.source.Name, Root: &root, OfRows: true, Amended: catalog.Amended{Late: true},
			})
		}
		if stage.Segment == 0 {
			late.files[indexes[root]].Counts.Read++
		}
		late.claims, late.fileOf = append(late.claims, met), append(late.fileOf, indexes[root])
		late.branches = append(late.branches, plan.BranchOf(stage.Name))
	}
	return late
}

// direct adds the claims to the script of a batch with some files, of which those of late records are the last.
func (c *cast) direct(script *worker.Script, batch uint64, files []*catalog.File, late lateRecords) {
	script.Rivals = c.rivals
	for i, met := range late.claims {
		here := met.Claim
		here.Origin.File = len(files) - len(late.files) + late.fileOf[i]
		script.Late[met.Stage] = append(script.Late[met.Stage], &here)
	}
	for _, met := range c.of[batch] {
		if met.Late != nil {
			script.Met[met.key().Claimant] = met.Since
		} else { // as the record that it replaces may be in a row that has closed
			script.Restates[record.Origin{File: met.Origin.File, Line: met.Origin.Line}] = true
		}
	}
}
