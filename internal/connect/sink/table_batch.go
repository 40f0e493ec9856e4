package sink

import (
	"context"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"example.com/weir/internal/connect/database"
	"example.com/weir/profiles"
)

// This file is what a collector does with a table, before a batch and after it.

// shape describes the output's rows to its table.
func (o *Output) shape() database.Shape {
	s := database.Shape{Table: o.Remote.Table}
	columns := o.Encoder.Columns()
	if o.Signed {
		columns = columns[:len(columns)-1]
	}
	for _, c := range columns {
		s.Fields = append(s.Fields, database.Field{Name: c.Name, Type: c.Type})
	}
	if o.Corrections == "signed" {
		s.Sign = SignName(func(name string) bool {
			return slices.ContainsFunc(s.Fields, func(f database.Field) bool { return strings.EqualFold(f.Name, name) })
		})
	}
	return s
}

// SignName returns the name of the column for signs, which is one that is not taken.
func SignName(isTaken func(name string) bool) string {
	name := "sign"
	for isTaken(name) {
		name = "_" + name
	}
	return name
}

// PrepareTable fails unless an output's table takes its rows. It makes one that is missing.
func PrepareTable(ctx context.Context, servers *Servers, o Output) error {
	return o.explainTable(servers.database(o.Remote.Database).Prepare(ctx, o.shape()))
}

// ProbeTable is PrepareTable, but changes nothing. With partial, the input may give the rows further columns.
func ProbeTable(ctx context.Context, o Output, partial bool) (exists bool, _ error) {
	var servers Servers
	defer servers.Close()
	shape := o.shape()
	shape.Partial = partial
	return servers.database(o.Remote.Database).Check(ctx, shape)
}

// FinishTable shows a table's readers that a batch is whole, and keeps its manifest there. It can be repeated.
// It returns the manifest's name.
func FinishTable(ctx context.Context, b *Batch, to *profiles.Forward, manifest []byte) (string, error) {
	batch := database.Batch{Workflow: b.Workflow, WorkflowID: b.WorkflowID, Number: b.Number}
	err := b.Servers.database(to.Remote.Database).Finish(ctx, to.Remote.Table, batch, manifest)
	return to.To + "/" + entryName(database.Entry{Batch: batch, HasManifest: true}),
		(&Output{Forward: *to}).explainTable(err)
}

// entryName names a batch's row of weir_batches as if it were a file in a folder: its manifest, or else some output.
func entryName(e database.Entry) string {
	ending := ".manifest"
	if !e.HasManifest {
		ending = "-unfinished"
	}
	return fmt.Sprintf("%s-%s-b%06d%s", e.Workflow, e.WorkflowID, e.Number, ending)
}

var manifestName = regexp.MustCompile(`-([0-9a-f]+)-b(\d+)\.manifest$`)

func (f Folder) listBatches(ctx context.Context, prefix string) (names []string, _ error) {
	entries, err := f.Servers.database(f.Server.Database).Entries(ctx, f.Server.Table)
	for _, e := range entries {
		if name := entryName(e); strings.HasPrefix(name, prefix) {
			names = append(names, name)
		}
	}
	return names, Failure(err)
}

func (f Folder) readManifest(ctx context.Context, name string) ([]byte, error) {
	parts := manifestName.FindStringSubmatch(name)
	if parts == nil {
		return nil, fs.ErrNotExist
	}
	b := database.Batch{WorkflowID: parts[1]}
	b.Number, _ = strconv.ParseUint(parts[2], 10, 64) // too many digits give the highest
	text, err := f.Servers.database(f.Server.Database).Manifest(ctx, f.Server.Table, b)
	if text == nil && err == nil {
		return nil, fs.ErrNotExist
	}
	return text, Failure(err)
}
