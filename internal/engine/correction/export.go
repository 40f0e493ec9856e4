package correction

import (
	"bytes"
	"context"
	"io"
	"slices"

	"example.com/weir/internal/base/secret"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/history"
	"example.com/weir/internal/engine/worker"
	"example.com/weir/internal/record"
	"example.com/weir/profiles"
)

// Coverage says which batches an answer is from.
type Coverage struct {
	// Since is the first batch in history if earlier ones have left that, and otherwise 0.
	Since uint64 `json:"since,omitempty"`

	// Missing says why each input file could not be searched, of those that could not.
	Missing []string `json:"missing,omitempty"`

	// Next is where the next page of rows is From, if there is one.
	Next string `json:"next,omitempty"`
}

func (s *search) coverage() (c Coverage) {
	if first := s.catalog.Head.HistoryFrom; first > 1 {
		c.Since = first
	}
	return c
}

// Export writes the rows of one output as they now stand, as CSV. They come by batch, and sorted within each.
func Export(ctx context.Context, config Config, q Query, to io.Writer) (covered Coverage, err error) {
	err = searching(ctx, config, q, false, func(s *search) error {
		covered = s.coverage()
		if s.picked == nil && s.Plan.Branches() != nil {
			return mistake("pick one output with --output: %s", s.listOutputs())
		}
		if s.picked == nil {
			s.picked = s.targets.all[0]
		}
		e := exporter{search: s, to: to}
		if err := e.findRows(); err != nil {
			return err
		}
		return e.write()
	})
	return covered, err
}

var asCSV = profiles.Forward{Kind: "csv", Delimiter: ','}

type exporter struct {
	*search
	to      io.Writer
	sources []rowSource
	hidden  []bool // by column
}

// rowSource is a batch that has had the output.
type rowSource struct {
	*catalog.Batch
	outputs []history.Output
	index   int
}

func (e *exporter) findRows() error {
	batches, err := e.kept()
	for i := 0; err == nil && i < len(batches); i++ {
		if batches[i].History[history.Rows] == nil {
			continue
		}
		var journal *catalog.Journal
		if journal, err = journalOf(e.history, batches[i]); err != nil {
			return err
		}
		if at := slices.Index(e.targets.of(batches[i].Number, journal.Outputs), e.picked); at >= 0 {
			e.sources = append(e.sources, rowSource{batches[i], journal.Outputs, at})
		}
	}
	t := e.picked
	for _, source := range slices.Backward(e.sources) {
		t.addColumns(source.outputs[source.index])
	}
	if t.Columns == nil {
		t.Columns = t.today
	}
	for _, c := range t.Columns {
		isHidden := func(s rowSource) bool { return e.Hide && e.hides(c.Name, c.Sensitive, e.planOrNil(s.Batch)) }
		e.hidden = append(e.hidden, slices.ContainsFunc(e.sources, isHidden) ||
			(e.Hide && t.Listing && (c.Name == "raw" || c.Name == "reason")))
	}
	return err
}

func (e *exporter) write() error {
	own := e.Plan.Destinations()[e.picked.index]
	columns := slices.Clone(e.picked.Columns)
	for i := range columns {
		if e.hidden[i] {
			columns[i].Type = record.String
		}
	}
	to := asCSV
	to.Spreadsheet = own.Spreadsheet
	encoder := worker.SignedEncoder(to, columns)
	text := encoder.AppendHeader(nil)

	type line struct{ key, text []byte }
	var held []line
	heldBytes := 0
	release := func() error {
		slices.SortFunc(held, func(a, b line) int { return bytes.Compare(a.key, b.key) })
		for _, l := range held {
			text = append(text, l.text...)
		}
		_, err := e.to.Write(text)
		held, heldBytes, text = held[:0], 0, text[:0]
		return err
	}
	for _, source := range e.sources {
		err := e.eachRow(source, func(row []record.Value) error {
			l := line{appendSortKey(nil, row), encoder.AppendRow(nil, row)}
			held, heldBytes = append(held, l), heldBytes+64+cap(l.key)+2*cap(l.text)
			if heldBytes < e.MemoryBytes/2 {
				return nil
			}
			return release()
		})
		if err == nil {
			err = release()
		}
		if err != nil {
			return err
		}
	}
	return release()
}

func (e *exporter) eachRow(source rowSource, visit func([]record.Value) error) error {
	c := newConverter(source.outputs[source.index], e.picked.Columns)
	v := version{Batch: source.Batch, reader: e.history, outputs: source.outputs}
	return v.eachRow(func(output int, packed []byte) error {
		if output != source.index {
			return nil
		}
		row, err := c.convert(packed)
		if err != nil {
			return err
		}
		for i, hidden := range e.hidden {
			if hidden {
				row[i].SetText([]byte(secret.Hidden))
			}
		}
		return visit(row)
	})
}
