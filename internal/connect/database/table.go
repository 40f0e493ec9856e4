package database

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/formats/parse"
	"example.com/weir/internal/record"
)

// The columns that Weir adds to a table that it makes. It fills the first in any table that has it.
const batchColumn, rowColumn = "weir_batch_id", "weir_row_id"

// table is what the server says of one.
type table struct {
	schema, name string
	columns      []Column // none if it is not there
	key          []string // its primary key
	hasHeirs     bool     // whose rows it shows, and its key does not cover
	unsafe       string   // why rows that are written to it could be lost or doubled
}

func (c *conn) nameOf(t *table) sql { return sqlf("?.?", c.quote(t.schema), c.quote(t.name)) }

// find describes a table as a workflow file names it.
func (c *conn) find(ctx context.Context, name string) (*table, error) {
	schema, bare, hasSchema := strings.Cut(name, ".")
	if !hasSchema {
		schema, bare = "", name
	}
	return c.describe(ctx, c, schema, bare)
}

// column finds one by its name, as a field finds a file's.
func (t *table) column(name string) *Column {
	if i := parse.Find(Names(t.columns), name); i >= 0 {
		return &t.columns[i]
	}
	return nil
}

// Names returns those of some columns.
func Names(columns []Column) (names []string) {
	for _, c := range columns {
		names = append(names, c.Name)
	}
	return names
}

// Field is a value of the rows that go to a table.
type Field struct {
	Name string
	Type record.Type
}

// Shape is some rows, and the table that they go to.
type Shape struct {
	Table  string
	Fields []Field
	// Sign, if it is set, is a further column that has 1 for a row that counts, and -1 for one that is taken back.
	Sign string
	// Partial means that the rows may have further fields, which are not known yet.
	Partial bool
}

func (s Shape) withSign() []Field {
	if s.Sign == "" {
		return s.Fields
	}
	return append(slices.Clone(s.Fields), Field{s.Sign, record.Int})
}

// target is a table that fits some rows.
type target struct {
	*table
	places  []int     // of the fields that are written, in a row
	written []*Column // for those, and then for any sign and any batch
	signed  bool
	batched bool
}

// Check returns why a table could not take some rows, and changes nothing. It reports whether the table is there.
func (db *DB) Check(ctx context.Context, s Shape) (exists bool, err error) {
	err = db.transact(ctx, rehearses, func(c *conn) error {
		t, err := c.find(ctx, s.Table)
		if err != nil {
			return err
		}
		exists = t.columns != nil
		_, err = c.ready(ctx, t, s, c.mayMake)
		return err
	})
	return exists, err
}

// Prepare is Check, but makes the table and Weir's own beside it, if they are missing.
func (db *DB) Prepare(ctx context.Context, s Shape) error {
	_, err := db.prepare(ctx, s)
	return err
}

func (db *DB) prepare(ctx context.Context, s Shape) (ready *target, err error) {
	// Of two who make a table at once, one fails, and then finds it.
	for range 2 {
		err = db.transact(ctx, writes, func(c *conn) error {
			t, err := c.find(ctx, s.Table)
			if err == nil {
				ready, err = c.ready(ctx, t, s, c.make)
			}
			return err
		})
		if !errors.Is(err, errNotMade) {
			break
		}
	}
	return ready, err
}

// maker makes a table that is missing, or only sees whether it could. It fills in the table's columns.
type maker func(ctx context.Context, t *table, definitions []definition) error

// ready checks a table and Weir's own.
func (c *conn) ready(ctx context.Context, t *table, s Shape, makeTable maker) (*target, error) {
	exists := t.columns != nil
	if !exists {
		definitions, err := c.define(t, s)
		if err == nil {
			err = makeTable(ctx, t, definitions)
		}
		if err != nil {
			return nil, err
		}
	}
	ready, err := fit(t, s, nil)
	if err == nil && exists && len(ready.written) > 0 {
		nulls := list(ready.written, ", ", func(*Column) sql { return verbatim("NULL") })
		_, err = c.all(ctx, sqlf("EXPLAIN INSERT INTO ? (?) SELECT ? FROM (SELECT 1) AS one WHERE false",
			c.nameOf(t), c.columnList(ready.written), nulls)) // which needs the right to insert
	}
	if err != nil {
		return nil, err
	}
	return ready, c.readyBooks(ctx, t.schema, makeTable)
}

// fit finds each field's column. leaveOut, which may be nil, says which fields to do without. Their column may be nil.
func fit(t *table, s Shape, leaveOut func(field int, c *Column) bool) (*target, error) {
	ready := &target{table: t, signed: s.Sign != ""}
	var faults []string
	fault := func(format string, args ...any) { faults = append(faults, fmt.Sprintf(format, args...)) }
	if t.unsafe != "" {
		fault("%s", t.unsafe)
	}
	for i, f := range s.withSign() {
		c, isField := t.column(f.Name), i < len(s.Fields)
		switch {
		case isField && leaveOut != nil && leaveOut(i, c):
			continue
		case c == nil && isField:
			fault("it has no column %q; add one, or list the fields that it takes in forward.columns", f.Name)
		case c == nil:
			fault("it has no column %q, which `corrections: signed` needs; add one for integers", f.Name)
		case slices.Contains(ready.written, c) || c.Name == batchColumn || c.Name == rowColumn:
			fault("its column %q is for another value than the field %s; leave that out of forward.columns",
				c.Name, f.Name)
		case c.generated:
			fault("it works out its column %q itself; leave that out of forward.columns", c.Name)
		case !c.takes(f.Type):
			fault("its column %q is a %s, which cannot hold %s exactly; change the type of one of them",
				c.Name, c.declared, f.Type.A())
		}
		ready.written = append(ready.written, c)
		if isField {
			ready.places = append(ready.places, i)
		}
	}
	if c := t.column(batchColumn); c != nil {
		ready.written, ready.batched = append(ready.written, c), true
	}
	for i := range t.columns {
		c := &t.columns[i]
		if c.notNull && !c.hasDefault && !c.generated && !s.Partial && !slices.Contains(ready.written, c) {
			fault("its column %q takes no null and has no default, and no field fills it", c.Name)
		}
	}
	if faults != nil {
		return nil, errs.Newf(ErrMisfit, "%v: %s", ErrMisfit, strings.Join(faults, ". Also, "))
	}
	return ready, nil
}

// definition is a column of a table that Weir makes, or with no name, a constraint.
type definition struct{ name, text string }

func (c *conn) define(t *table, s Shape) (all []definition, _ error) {
	types := c.types()
	for _, f := range s.withSign() {
		all = append(all, definition{f.Name, types.of[f.Type]})
	}
	all = append(all, definition{batchColumn, types.of[record.Int]})
	if types.rowID {
		all = append(all, definition{rowColumn, types.serial})
	}
	for _, d := range append(all, definition{name: t.name}) {
		length := utf8.RuneCountInString(d.name)
		if types.nameLengthIsInBytes {
			length = len(d.name)
		}
		if length == 0 || length > types.nameLength || strings.ContainsRune(d.name, 0) {
			return nil, errs.Newf(ErrMisfit, "%s cannot be a name in this database, which takes up to %d characters; "+
				"rename it, or leave it out of forward.columns", record.Quote([]byte(d.name)), types.nameLength)
		}
	}
	return all, nil
}

func (c *conn) creation(t *table, definitions []definition) sql {
	return sqlf("CREATE TABLE ? (?)?", c.nameOf(t), list(definitions, ", ", func(d definition) sql {
		if d.name == "" {
			return verbatim(d.text)
		}
		return sqlf("? ?", c.quote(d.name), verbatim(d.text))
	}), verbatim(c.types().options))
}

var errNotMade = errors.New("a table is missing")

func (c *conn) cannotMake(t *table, definitions []definition, cause error) error {
	if classOf(cause) == interrupted {
		return cause
	}
	return errs.Newf(errNotMade, "cannot make the table %s: %v; allow that, or make it with: %s",
		t.name, cause, c.creation(t, definitions))
}

func (c *conn) make(ctx context.Context, t *table, definitions []definition) error {
	if err := c.exec(ctx, c.creation(t, definitions)); err != nil {
		return c.cannotMake(t, definitions, err)
	}
	made, err := c.describe(ctx, c, t.schema, t.name)
	if err == nil {
		*t = *made
	}
	return err
}

// mayMake tries it in a way that leaves nothing behind.
func (c *conn) mayMake(ctx context.Context, t *table, definitions []definition) error {
	if err := c.rehearse(ctx, c, c.creation(t, definitions)); err != nil {
		return c.cannotMake(t, definitions, err)
	}
	t.imagine(definitions)
	return nil
}

// imagine gives a missing table the columns that it would be made with.
func (t *table) imagine(definitions []definition) {
	for _, d := range definitions {
		if d.name != "" {
			t.columns = append(t.columns, newColumn(d.name, d.text, 6))
		}
	}
}
