package cli

import (
	"errors"
	"io"
	"strings"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/cli/scaffold"
	"example.com/weir/internal/formats/parse"
	"example.com/weir/internal/record/reject"
)

type initCommand struct {
	Sample string `arg:"" help:"A file like those that the workflow will collect."`
}

func (c *initCommand) Run(out io.Writer) error {
	if strings.Contains(c.Sample, "://") { // which may hold a password
		return errs.Newf(errs.ErrMistake, "init takes a local file; save some rows or messages in one")
	}
	text, err := scaffold.Workflow(c.Sample)
	if err != nil {
		at := &parse.Error{}
		errors.As(err, &at)
		return errs.Mark(errors.New(reject.Describe(c.Sample, at.Line, err.Error())), errs.ErrMistake)
	}
	_, err = io.WriteString(out, text)
	return err
}
