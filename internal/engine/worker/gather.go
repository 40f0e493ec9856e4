package worker

import (
	"errors"
	"slices"

	"example.com/weir/aggregate"
	"example.com/weir/internal/connect/sink"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/history"
	"example.com/weir/internal/record"
	"example.com/weir/internal/storage/sorter"
	"example.com/weir/internal/storage/table"
)

// The rows of an output with `files: batch` go from every stage of every partition to the
// last stage of partition 0, which sorts and writes them. Each travels as two texts:
//
//	key     its output's index (1) | the sort keys of the output's Order | that of its origin
//	value   the packed slots that the output reads

// gatherer is the way to that stage.
type gatherer struct {
	sender     *frame.Sender
	outputs    []gathered // by the index of a sink
	key, value []byte
}

// gathered is an output's slots, or is zero if each partition writes its own files.
type gathered struct{ order, reads []int }

var keyAndValue = []int{0, 1}

// openGatherer opens the way to the last stage, if that gathers the rows of some outputs.
func (t *task) openGatherer(outputs []sink.Output) {
	last := len(t.Plan.Stages) - 1
	if !t.Plan.Stages[last].Gathers || t.begin.Correction != nil {
		return
	}
	cp := &t.checkpoint
	if cp.Gathered == nil {
		cp.Gathered = make([]int64, t.Plan.Partition.MaxScaleFactor)
	}
	t.gatherer.sender = frame.NewSender(t.Topics.Stage(last), cp.Batch, cp.Gathered, keyAndValue)
	t.gatherer.outputs = make([]gathered, len(outputs))
	for i, o := range outputs {
		if !o.PerBatch || t.isRerun() {
			continue
		}
		g := &t.gatherer.outputs[i]
		g.reads = slices.Clone(o.Slots)
		for _, c := range o.Encoder.Columns() {
			g.reads = append(g.reads, c.Slot)
		}
		if i < len(t.Plan.Outputs) {
			g.order = t.Plan.Outputs[i].Order
		}
	}
}

// deliver writes a row to a sink, or sends it to be gathered for that.
func (t *task) deliver(output int, origin record.Origin, row []record.Value) error {
	if t.awaitsVerdict&(1<<output) == 0 {
		t.record(output, row)
	}
	if tracer := t.script.Tracer; tracer != nil {
		tracer.Written(output, t.trail(origin), history.AppendRow(nil, output, row, t.recorded[output]))
	}
	g := &t.gatherer
	if g.sender == nil || g.outputs[output].reads == nil {
		t.origin = origin
		return t.sinks[output].Write(row)
	}
	g.key = append(g.key[:0], byte(output))
	for _, slot := range g.outputs[output].order {
		g.key = row[slot].AppendSortKey(g.key)
	}
	g.key = origin.AppendSortKey(g.key)
	g.value = record.AppendFields(g.value[:0], row, g.outputs[output].reads)
	var both [2]record.Value
	both[0].SetText(g.key)
	both[1].SetText(g.value)
	t.checkpoint.Tally.Forwarded++
	g.sender.Add(0, record.Origin{}, both[:])
	return nil
}

// gathering is the step of the last stage.
type gathering struct {
	*sorter.Sorter
	task *task
	row  []record.Value
}

func (s *stage) openGathering() (aggregate.Step, error) {
	width := 0
	for _, o := range s.gatherer.outputs {
		width = max(width, 1+slices.Max(append([]int{0}, o.reads...)))
	}
	rows, err := sorter.Open(s.owner)
	return &gathering{Sorter: rows, task: s.task, row: make([]record.Value, width)}, err
}

func (g *gathering) Add(c *record.Chunk, rows record.Rows) error {
	keys, values := c.Vectors[0].Texts(), c.Vectors[1].Texts()
	for _, i := range rows {
		g.Sorter.Add(keys[i], values[i])
	}
	return nil
}

func (g *gathering) Close(w table.Writer, budgetBytes int, _ aggregate.Ending) (done bool, err error) {
	return g.Drain(w, budgetBytes, func(key, value []byte) error {
		output := int(key[0])
		if output >= len(g.task.gatherer.outputs) {
			return errors.New("the state has sorted rows that are of no output")
		}
		if _, err := record.UnpackFields(value, g.row, g.task.gatherer.outputs[output].reads); err != nil {
			return err
		}
		return g.task.sinks[output].Write(g.row)
	})
}
