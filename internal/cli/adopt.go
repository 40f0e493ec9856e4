package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/dustin/go-humanize/english"

	"example.com/weir/internal/admin/httpapi"
	"example.com/weir/internal/engine/lineage"
	"example.com/weir/internal/node"
)

type afreshFlag struct {
	StartAfresh bool `help:"Count the input again although the destination shows that it was counted."`
}

type adoptCommand struct {
	workflowFlags
	Note string `help:"Why, for the audit." placeholder:"TEXT"`
	JSON bool   `help:"Print the result as one JSON object."`
}

func (c *adoptCommand) Run(ctx context.Context, out io.Writer) error {
	var adoption lineage.Adoption
	err := c.withOperator(ctx, func(w operator, o node.Options) (err error) {
		adoption, err = w.Adopt(ctx, o, c.Note)
		return err
	})
	if err != nil {
		return err
	}
	if c.JSON {
		return printJSON(out, adoption)
	}
	var b strings.Builder
	if adoption.Batches == 0 {
		b.WriteString("nothing to adopt: the destination has no manifest that the state does not know of\n")
	} else {
		fmt.Fprintf(&b, "took %s of %s as collected\n",
			english.Plural(adoption.Files, "file", ""), english.Plural(adoption.Batches, "batch", ""))
	}
	if len(adoption.Lost) > 0 {
		fmt.Fprintf(&b, "The manifests cannot bring back:\n  - %s\n", strings.Join(adoption.Lost, "\n  - "))
	}
	_, err = io.WriteString(out, b.String())
	return err
}

func (w remoteWorkflow) Adopt(
	ctx context.Context, _ node.Options, note string,
) (adoption lineage.Adoption, err error) {
	err = w.call(ctx, http.MethodPost, "/adopt", httpapi.Adopt{Note: note}, &adoption)
	return adoption, err
}
