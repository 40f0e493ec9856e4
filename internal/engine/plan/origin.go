package plan

import (
	"example.com/weir/internal/record"
	"example.com/weir/internal/steps/expr"
	"example.com/weir/profiles"
)

// Origin is the slots of an input row that file_name() and line_number() read.
// Each is -1 unless the workflow calls its function.
type Origin struct{ FileName, LineNumber int }

var noOrigin = Origin{FileName: -1, LineNumber: -1}

// Fill puts the origins of a chunk's records in their slots.
func (o Origin) Fill(c *record.Chunk, file []byte) {
	if o.FileName >= 0 {
		c.Vectors[o.FileName].Fill(c.Len, &record.Value{Type: record.String, Text: file})
	}
	for i := 0; o.LineNumber >= 0 && i < c.Len; i++ {
		c.Vectors[o.LineNumber].Store(i, &record.Value{Type: record.Int, N: c.Lines[i]})
	}
}

// UsesFileName reports whether a file's name can change what its records mean.
func (p *Plan) UsesFileName() bool { return p.Origin.FileName >= 0 }

// scope resolves the names in the expression at a place in the workflow file.
func (p *planner) scope(at profiles.Position) expr.Scope {
	return func(name string) (int, record.Type, error) {
		ref := profiles.Ref{Name: name, At: at}
		switch name {
		case expr.FileName:
			return p.originSlot(ref, &p.Origin.FileName, record.String)
		case expr.LineNumber:
			return p.originSlot(ref, &p.Origin.LineNumber, record.Int)
		}
		return p.field(ref)
	}
}

// originSlot returns one of the Origin's slots, which it adds when it is first asked for.
func (p *planner) originSlot(ref profiles.Ref, slot *int, t record.Type) (int, record.Type, error) {
	if !p.segment.ofInput {
		return 0, 0, ref.At.Errorf("an aggregate's row comes from many records, so it has no %s; "+
			"map that to a field before the aggregate, and keep it under by or values", ref.Name)
	}
	if *slot < 0 {
		*slot = p.addColumn(Column{Name: ref.Name, Type: t})
	}
	p.segment.reads = union(p.segment.reads, *slot)
	return *slot, t, nil
}

// addOriginSlots adds those that only a later segment uses to the first, as the collector fills them.
func (p *planner) addOriginSlots() {
	if p.usesOrigin.FileName >= 0 {
		_, _, _ = p.scope(profiles.Position{})(expr.FileName) // which fails only after an aggregate
	}
	if p.usesOrigin.LineNumber >= 0 {
		_, _, _ = p.scope(profiles.Position{})(expr.LineNumber)
	}
}
