package correction

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/base/secret"
	"example.com/weir/internal/base/suggest"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/history"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/engine/worker"
	"example.com/weir/internal/record"
)

// ErrSensitive refuses a search that could show what is hidden.
var ErrSensitive = errors.New("that search could show sensitive values")

// Query picks what to export, explain or find.
type Query struct {
	// Where is conditions, each written FIELD=VALUE.
	Where []string

	// In place of those, Rows and Find take a Text that is in any field, Explain the id of a Row,
	// and Find a Duplicate, to find all records with its key.
	Text, Row string
	Duplicate *Spot

	// Rows can keep to a Batch, and to a page, or to the first few of each output.
	Batch            uint64
	From             string
	Limit, LimitEach int

	// TakenBack has Rows also give those that no longer stand. They have a LimitEach of their own.
	TakenBack bool

	// Output is a branch, a route or a destination.
	Output string

	// Hide keeps sensitive values out of the answer.
	Hide bool
}

// Cell is a named value.
type Cell struct {
	Name  string `json:"name"`
	Value any    `json:"value"`
	Text  string `json:"text" jsonschema:"as an output file would have it"`
}

type condition struct{ name, text string }

// search is a query on a workflow's past.
type search struct {
	*past
	Query
	conditions []condition
	targets    targets
	picked     *target // by Output
}

func mistake(format string, args ...any) error {
	return errs.Mark(fmt.Errorf(format, args...), errs.ErrMistake, errs.ErrInvalid)
}

// searching calls look with a search that nothing disturbs, and that disturbs nothing.
func searching(ctx context.Context, config Config, q Query, needsState bool, look func(*search) error) (err error) {
	s := &search{Query: q}
	for _, given := range q.Where {
		name, text, found := strings.Cut(given, "=")
		name = strings.TrimSpace(name)
		if !found || name == "" {
			return mistake("%q is not FIELD=VALUE, such as customer=acme", given)
		}
		s.conditions = append(s.conditions, condition{name, text})
	}
	if s.past, err = openPast(ctx, config, needsState); err != nil {
		return err
	}
	defer s.close()
	marked := s.catalog.Head.Sensitive
	s.Hide = s.Hide && s.Plan.WithSensitive(marked).HasSensitive()
	s.targets = s.newTargets(worker.DescribeOutputs(s.Plan, &frame.Begin{Sensitive: marked}))
	if s.last > 0 && !s.catalog.Head.HasHistory(s.last) {
		return s.needHistory(0, "that needs the history of batches")
	}
	if q.Output != "" {
		if s.picked, err = s.outputNamed(q.Output); err != nil {
			return err
		}
	}
	return look(s)
}

// nameOf returns what --output calls one of the workflow's outputs.
func (s *search) nameOf(t *target) string {
	if t.index >= 0 && !t.Listing && !t.Route {
		return cmp.Or(t.Branch, "forward")
	}
	return t.Label
}

func (s *search) outputNamed(name string) (*target, error) {
	name = strings.TrimRight(strings.TrimPrefix(name, "./"), "/")
	for _, is := range []func(*target) bool{
		func(t *target) bool { return strings.EqualFold(s.nameOf(t), name) || strings.EqualFold(t.Label, name) },
		func(t *target) bool { return strings.TrimRight(strings.TrimPrefix(t.Place, "./"), "/") == name },
		func(t *target) bool { return strings.HasSuffix(t.Place, "/"+name) },
		func(t *target) bool { return t.Kind == history.ToChain && strings.HasSuffix(t.Place, " "+name) },
	} {
		found := slices.DeleteFunc(slices.Clone(s.targets.all), func(t *target) bool { return !is(t) })
		if len(found) == 1 {
			return found[0], nil
		}
	}
	return nil, mistake("--output: %q does not name one output; the workflow has %s", name, s.listOutputs())
}

func (s *search) listOutputs() string {
	var names []string
	for _, t := range s.targets.all {
		if t.index >= 0 {
			names = append(names, fmt.Sprintf("%s (to %s)", s.nameOf(t), t.Place))
		}
	}
	return strings.Join(names, ", ")
}

// hides reports whether a column must be hidden, which a batch with some plan has marked or not. What was not
// marked then may be now, and of a column that has left the workflow there is no telling. The plan may be nil.
func (s *search) hides(name string, marked bool, then *plan.Plan) bool {
	if !s.Hide || marked || (then == s.Plan && s.catalog.Head.Sensitive == nil) {
		return s.Hide && marked
	}
	sensitive, known := s.Plan.IsSensitive(name, s.catalog.Head.Sensitive)
	return sensitive || !known || then == nil || s.wasSensitive(name, then)
}

// wasSensitive reports whether an earlier plan has made a column of some input that is sensitive now.
func (s *search) wasSensitive(name string, then *plan.Plan) bool {
	marked := slices.Clone(s.catalog.Head.Sensitive)
	for _, f := range s.Plan.Fields {
		if f.Sensitive {
			marked = append(marked, f.From)
		}
	}
	sensitive, _ := then.IsSensitive(name, marked)
	return sensitive
}

// planOrNil is planOf for one who can do without.
func (s *search) planOrNil(b *catalog.Batch) *plan.Plan {
	planned, _ := s.planOf(b)
	return planned
}

// text returns that of a record. In a malformed one any value can be in any place, so all is hidden.
func (s *search) text(raw string) string {
	if s.Hide && raw != "" {
		return secret.Hidden
	}
	return strings.ToValidUTF8(raw, "\uFFFD")
}

func newCell(name string, v *record.Value, hidden bool) Cell {
	switch text := v.String(); {
	case hidden:
		return Cell{name, secret.Hidden, secret.Hidden}
	case v.Type == record.Decimal:
		return Cell{name, json.Number(text), text}
	default:
		return Cell{name, v.Any(), text}
	}
}

// parse reads a condition's value for a column.
func (c condition) parse(column plan.Column) (record.Value, error) {
	value, ok := column.Parse(c.text)
	if !ok {
		return value, mistake("%s is %s, and %q is not", c.name, column.Type.A(), c.text)
	}
	return value, nil
}

func errNoField(what, name string, known []string) error {
	if len(known) == 0 {
		return mistake("%s no field %q", what, name)
	}
	return mistake("%s no field %q; the nearest is %q", what, name, suggest.Nearest(name, known))
}

func namesOf(columns []history.Column) (names []string) {
	for _, c := range columns {
		names = append(names, c.Name)
	}
	return names
}

// spend counts memory that an answer takes, and refuses one that is too large.
func (s *search) spend(spent *int, bytes int) error {
	*spent += bytes
	if *spent > s.MemoryBytes {
		return errs.Mark(errors.New("too many records match to fit in --memory; add a condition, "+
			"best on a field that the aggregate goes by"), errs.ErrMistake, errs.ErrTooLarge)
	}
	return nil
}
