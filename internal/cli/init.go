package cli

import (
	"errors"
	"io"

	"example.com/weir/internal/format"
	"example.com/weir/internal/reject"
	"example.com/weir/internal/sample"
)

type initCommand struct {
	Sample string `arg:"" help:"A file like those that the workflow will collect."`
}

func (c *initCommand) Run(out io.Writer) error {
	text, err := sample.Workflow(c.Sample)
	if err != nil {
		at := &format.Error{}
		errors.As(err, &at)
		return usageError{errors.New(reject.Describe(c.Sample, at.Line, err.Error()))}
	}
	_, err = io.WriteString(out, text)
	return err
}
