package aggregate

import (
	"example.com/weir/internal/record"
	"example.com/weir/internal/storage/table"
)

// totals is the Step of an aggregate whose groups all close at the end of the batch.
type totals struct {
	spec   Spec
	batch  Batch
	groups *groupTable
}

func openTotals(spec Spec, state table.Reader, batch Batch) (*totals, error) {
	groups, err := openGroupTable(state, spec.Values, func(w *words) columns { return newColumns(spec.Values, w) })
	return &totals{spec: spec, batch: batch, groups: groups}, err
}

func (t *totals) Add(c *record.Chunk, rows record.Rows) error {
	t.groups.keys.Pack(c, rows, t.spec.By)
	t.groups.add(c, rows, &t.batch, t.spec.Time)
	return nil
}

func (t *totals) Full(budgetBytes int) bool { return t.groups.sizeBytes() >= budgetBytes }

func (t *totals) Flush(w table.Writer) { t.groups.flush(w) }

func (t *totals) Close(w table.Writer, budgetBytes int, _ Ending) (done bool, err error) {
	row := make([]record.Value, len(t.spec.By)+len(t.spec.Values))
	key, values := row[:len(t.spec.By)], row[len(t.spec.By):]
	return t.groups.drain(w, budgetBytes, anyOrder, func(groups []int) error {
		for _, group := range groups {
			if err := unpackKey(t.groups.index.key(group), key); err != nil {
				return err
			}
			flaw := t.groups.columns.results(t.spec.Values, group, values)
			if err := t.batch.Emit(row, flaw); err != nil {
				return err
			}
		}
		return nil
	})
}
