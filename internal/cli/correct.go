package cli

import (
	"bytes"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"unicode/utf8"

	"github.com/dustin/go-humanize/english"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"example.com/weir/internal/admin/inspect"
	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/formats/parse"
	"example.com/weir/internal/node"
	"example.com/weir/internal/record/reject"
)

func currentText(r inspect.Reject) string {
	if r.Corrected != nil {
		return string(r.Corrected)
	}
	return string(r.Raw)
}

type exportRejectsCommand struct{ rejectFilterFlags }

func (c *exportRejectsCommand) Run(ctx context.Context, out io.Writer) error {
	var text bytes.Buffer
	w := csv.NewWriter(&text)
	_ = w.Write([]string{"id", "file", "line", "reason", "raw"}) // a Buffer takes everything
	err := c.each(ctx, false, func(r inspect.Reject) error {
		if r.ID == "" {
			return nil
		}
		return w.Write([]string{
			r.ID, reject.AsText(r.File), strconv.FormatInt(r.Line, 10), reject.AsText(r.Reason),
			reject.AsText(currentText(r)),
		})
	})
	w.Flush()
	if err != nil {
		return err
	}
	// Without the mark a spreadsheet garbles such letters, and they would come back as corrections.
	if bytes.ContainsFunc(text.Bytes(), func(r rune) bool { return r >= utf8.RuneSelf }) {
		fmt.Fprint(out, "\uFEFF")
	}
	_, err = text.WriteTo(out)
	return err
}

type correctCommand struct {
	workflowFlags
	ID   string `arg:"" optional:"" help:"One reject."`
	Text string `arg:"" optional:"" help:"Its text, as its file should have had it."`
	From string `help:"An export in which the raw column has been edited." placeholder:"FILE"`
	Note string `help:"Why, for the audit." placeholder:"TEXT"`
}

func (c *correctCommand) Validate() error {
	if c.Workflow != "" && ((c.From == "") == (c.ID == "") || (c.ID == "") != (c.Text == "")) {
		return errors.New("give either an id and its text, or --from")
	}
	return nil
}

func (c *correctCommand) Run(ctx context.Context, out io.Writer) (err error) {
	texts := map[string][]byte{c.ID: []byte(c.Text)}
	if c.From != "" { // read once, as the rest is tried again while the data folder is busy
		if texts, err = readExport(c.From); err != nil {
			return errs.Mark(err, errs.ErrMistake)
		}
	}
	return c.withOperator(ctx, func(w operator, o node.Options) error { return c.correct(ctx, out, w, o, texts) })
}

func (c *correctCommand) correct(
	ctx context.Context, out io.Writer, w operator, o node.Options, texts map[string][]byte,
) (err error) {
	if c.From != "" {
		if err := w.Rejects(ctx, o, inspect.Filter{}, func(r inspect.Reject) error {
			if text, listed := texts[r.ID]; listed && string(text) == reject.FromText(reject.AsText(currentText(r))) {
				delete(texts, r.ID)
			}
			return nil
		}); err != nil {
			return err
		}
	}
	if len(texts) == 0 {
		_, err = fmt.Fprintf(out, "no raw cell of %s has been changed\n", c.From)
		return err
	}
	if err = w.Correct(ctx, o, texts, c.Note); err == nil {
		_, err = fmt.Fprintf(
			out,
			"corrected %s; `weir rejects replay` counts them\n",
			english.Plural(len(texts), "reject", ""),
		)
	}
	return err
}

// readExport reads an export as any input is read, since a spreadsheet may have saved it.
func readExport(path string) (map[string][]byte, error) {
	const mostRecordBytes = 1 << 30
	text, err := os.ReadFile(path)
	if err == nil {
		text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	}
	if err != nil {
		return nil, err
	}
	if !utf8.Valid(text) {
		return nil, fmt.Errorf("%s: the text is not UTF-8; save it as CSV UTF-8", path)
	}
	settings := parse.Settings{Kind: "csv", MaxRecordBytes: mostRecordBytes, Wanted: []string{"id", "raw"}}
	layout, blocks, err := parse.Prescan(bytes.NewReader(text), settings, 0)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	texts := map[string][]byte{}
	s := parse.NewScanner(&layout, mostRecordBytes)
	for _, block := range blocks {
		s.Reset(block, text[block.Offset:][:block.Size])
		for s.Scan() {
			if s.Err != nil {
				return nil, errors.New(reject.Describe(path, s.Line, s.Err.Error()))
			}
			id := string(bytes.TrimSpace(s.Cells[parse.Find(layout.Columns, "id")]))
			if texts[id] != nil {
				return nil, errors.New(reject.Describe(path, s.Line, "the id "+id+" is listed twice"))
			}
			texts[id] = []byte(reject.FromText(string(s.Cells[parse.Find(layout.Columns, "raw")])))
		}
	}
	return texts, nil
}
