package collector

import (
	"fmt"

	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/formats/parse"
	"example.com/weir/internal/record"
)

// binding says how one file's cells become a row.
type binding struct {
	*parse.Binding
	file  *catalog.File
	index int
	name  []byte // the file's, for file_name()
	// absences is nil if records cannot lack a key.
	absences *parse.Absences
	// tables is nil unless the file's rows can be read from the spool.
	tables *spooledTables
}

// endLine returns the line after a block's last, in a file with tables.
func (b *binding) endLine(block int) int64 {
	if block+1 < len(b.file.Blocks) {
		return b.file.Blocks[block+1].Line
	}
	return b.tables.endLine
}

func bind(p *plan.Plan, f *catalog.File, index int) (*binding, error) {
	b, err := parse.Bind(f.Layout, &p.Collect.Format, p.Fields)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; finish the batch with the workflow file as it was", f.Name, err)
	}
	for column, extra := range f.Extras {
		if extra >= 0 {
			b.AddText(column, p.FirstExtra()+extra)
		}
	}
	return &binding{Binding: b, file: f, index: index, name: []byte(f.Name), absences: watchAbsences(p, f)}, nil
}

// watchAbsences picks the columns that leave an unknown when a record lacks them.
func watchAbsences(p *plan.Plan, f *catalog.File) *parse.Absences {
	absences := parse.NewAbsences(f.Layout)
	if absences == nil {
		return nil
	}
	for slot, field := range p.Fields {
		if !field.Optional {
			absences.Watch(parse.Find(f.Layout.Columns, field.From), slot, p.AbsenceOf(slot))
		}
	}
	for column, extra := range f.Extras {
		if extra >= 0 && p.Feeds() {
			absences.Watch(column, p.FirstExtra()+extra, record.Unexplained)
		}
	}
	return absences
}
