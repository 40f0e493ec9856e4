package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"example.com/weir/internal/reject"
	"example.com/weir/workflow"
)

type rejectsCommand struct {
	List listRejectsCommand `cmd:"" help:"List rejected records and files, with the reason for each."`
}

type listRejectsCommand struct {
	Workflow string `arg:"" help:"The workflow file."`
	JSON     bool   `help:"Print one JSON object a line."`
	siteFlags
}

func (c *listRejectsCommand) Run(ctx context.Context, out io.Writer) error {
	w, err := workflow.Load(c.Workflow)
	if err != nil {
		return err
	}
	buffered, write := bufio.NewWriter(out), writeReject
	if c.JSON {
		write = writeRejectJSON
	}
	err = w.Rejects(ctx, c.options(&terminal{}), func(r workflow.Reject) error {
		return errors.Join(write(buffered, r), ctx.Err())
	})
	return errors.Join(err, buffered.Flush())
}

func writeReject(out io.Writer, r workflow.Reject) error {
	const shownBytes = 300
	text := r.String() + "\n"
	if len(r.Raw) > shownBytes {
		text += "    " + reject.Printable(string(r.Raw[:shownBytes])) + "...\n"
	} else if len(r.Raw) > 0 {
		text += "    " + reject.Printable(string(r.Raw)) + "\n"
	}
	_, err := fmt.Fprint(out, text)
	return err
}

func writeRejectJSON(out io.Writer, r workflow.Reject) error {
	line := struct {
		File     string `json:"file"`
		Line     int64  `json:"line"`
		Reason   string `json:"reason"`
		Raw      string `json:"raw"`
		RawBytes []byte `json:"raw_base64,omitempty"` // JSON strings cannot hold bytes that are not UTF-8
		Batch    uint64 `json:"batch,omitempty"`
	}{File: r.File, Line: r.Line, Reason: r.Reason, Raw: string(r.Raw), Batch: r.Batch}
	if !utf8.Valid(r.Raw) {
		line.RawBytes = r.Raw
	}
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(line)
}
