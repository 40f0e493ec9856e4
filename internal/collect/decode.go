package collect

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/weir/internal/format"
	"example.com/weir/internal/frame"
	"example.com/weir/internal/ledger"
	"example.com/weir/internal/plan"
	"example.com/weir/internal/record"
	"example.com/weir/internal/reject"
)

const maxFuture = 24 * time.Hour

var errRequired = errors.New("is required, and is empty")

// binding says how one file's cells become a row.
type binding struct {
	file  *ledger.File
	index int
	cells []boundCell
}

type boundCell struct {
	column, slot int
	name         string
	required     bool
	parser       record.Parser
}

func bind(p *plan.Plan, f *ledger.File, index int) (*binding, error) {
	b := &binding{file: f, index: index}
	for slot, field := range p.Fields {
		cell := boundCell{
			column: format.Find(f.Layout.Columns, field.From), slot: slot, name: field.Name, required: field.Required,
			parser: record.Parser{Type: field.Type, Layout: field.Layout, Zone: field.Zone},
		}
		if cell.column < 0 {
			return nil, fmt.Errorf("%s: the field %s is now read from %q, which the open batch did not look for; "+
				"finish the batch with the workflow file as it was", f.Name, field.Name, field.From)
		}
		if f.Layout.Kind == "csv" { // JSON has one way to write a number
			cell.parser.DecimalComma, cell.parser.Thousands = p.Collect.DecimalComma, p.Collect.Thousands
		}
		b.cells = append(b.cells, cell)
	}
	for column, extra := range f.Extras {
		if extra >= 0 {
			b.cells = append(b.cells, boundCell{column: column, slot: p.FirstExtra() + extra, parser: record.Parser{Type: record.String}})
		}
	}
	return b, nil
}

// decoded is a block, ready to send.
type decoded struct {
	records [][]byte // by partition
	sent    []int64
	read    int64
	rejects []reject.Reject
	cut     bool         // a reject does not hold all of its record
	latest  record.Value // of the time field
}

func (d *decoded) reset(partitions int) {
	if len(d.records) != partitions { // the pool serves every workflow in the process
		d.records, d.sent = make([][]byte, partitions), make([]int64, partitions)
	}
	for i := range d.records {
		d.records[i], d.sent[i] = d.records[i][:0], 0
	}
	*d = decoded{records: d.records, sent: d.sent}
}

// decoder turns blocks into records. Each core has its own.
type decoder struct {
	plan   *plan.Plan
	batch  *ledger.Batch
	router router
	carry  []int
	row    []record.Value

	earliest, last record.Value // that the time field may be

	binding *binding
	scanner *format.Scanner
}

func newDecoder(p *plan.Plan, b *ledger.Batch, seed uint64) *decoder {
	return &decoder{
		plan: p, batch: b, router: newRouter(p, b.Extras, seed),
		carry:    p.Carried(0, len(b.Extras)),
		row:      make([]record.Value, p.FirstExtra()+len(b.Extras)),
		earliest: record.TimeValue(b.Begin.ForgetBefore),
		last:     record.TimeValue(b.Begin.Clock.Add(maxFuture)),
	}
}

func (d *decoder) decode(b *binding, block format.Block, data []byte, out *decoded) {
	if d.binding != b {
		d.binding, d.scanner = b, format.NewScanner(b.file.Layout, d.plan.Collect.MaxRecordBytes)
		clear(d.row) // the last file may have had columns that this one lacks
	}
	partitions, s := d.plan.Partition.MaxScaleFactor, d.scanner
	out.reset(partitions)
	for s.Reset(block, data); s.Scan(); {
		out.read++
		origin := record.Origin{File: b.index, Line: s.Line}
		err := s.Err
		if err == nil {
			err = d.parse(s.Cells)
		}
		if err == nil {
			err = d.router.check(d.row)
		}
		if err == nil && d.plan.Dedup != nil && d.plan.Dedup.TimeField >= 0 {
			err = d.checkTime(d.plan.Dedup.TimeField, out)
		}
		if err != nil {
			out.cut = out.cut || s.Cut
			out.rejects = append(out.rejects, reject.Reject{
				Batch: d.batch.Number, File: b.file.Name, Line: s.Line, Reason: err.Error(), Raw: slices.Clone(s.Raw),
			})
			continue
		}
		partition := d.router.route(d.row, origin).Of(partitions)
		out.records[partition] = frame.AppendRecord(out.records[partition], origin, d.row, d.carry)
		out.sent[partition]++
	}
}

func (d *decoder) parse(cells [][]byte) error {
	nulls := d.plan.Collect.NullValues
	for i := range d.binding.cells {
		bound := &d.binding.cells[i]
		cell, v := cells[bound.column], &d.row[bound.slot]
		for _, null := range nulls {
			if string(cell) == null {
				cell = nil
			}
		}
		err := bound.parser.Parse(cell, v)
		if err == nil && bound.required && v.Type == record.Null {
			err = errRequired
		}
		if err != nil {
			return fmt.Errorf("%s: %w", bound.name, err)
		}
	}
	return nil
}

func (d *decoder) checkTime(field int, out *decoded) error {
	t, name := &d.row[field], d.plan.Fields[field].Name
	switch {
	case t.Type == record.Null:
		return fmt.Errorf("%s: is empty, and dedup needs it as its time_field", name)
	case record.Compare(t, &d.last) > 0:
		return fmt.Errorf("future: %s is %s, more than a day after the batch began; check the field's layout and zone", name, t)
	case record.Compare(t, &d.earliest) < 0:
		return fmt.Errorf("too_old: %s is %s, and duplicates can only be found back to %s; see dedup.keep", name, t, d.earliest)
	case out.latest.Type == record.Null || record.Compare(t, &out.latest) > 0:
		out.latest = *t
	}
	return nil
}
