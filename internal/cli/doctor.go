package cli

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"example.com/weir/internal/cli/doctor"
)

type doctorCommand struct {
	Files []string `arg:"" help:"Workflow files and queue files."`
	JSON  bool     `help:"Print one JSON object a line."`
	stateFlags
	SessionTimeout time.Duration `group:"Kafka" help:"That the workers will ask for." default:"6s"`
}

func (c *doctorCommand) Run(ctx context.Context, out io.Writer) error {
	o := c.options(&terminal{})
	problems := 0
	o.Node.SessionTimeout = c.SessionTimeout
	err := doctor.Examine(ctx, o.Options, c.Files, func(f doctor.Finding) {
		if f.Level == doctor.Problem {
			problems++
		}
		if c.JSON {
			_ = printJSON(out, f) // the exit status still tells
		} else {
			fmt.Fprintf(out, "%-8s %s: %s\n", f.Level, f.Subject, strings.ReplaceAll(f.Text, "\n", "\n         "))
		}
	})
	if err == nil && problems > 0 {
		err = fmt.Errorf("problems found: %d", problems)
	}
	return err
}
