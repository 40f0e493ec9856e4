package httpapi

import (
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/record/tally"
	"example.com/weir/internal/storage/txlog"
)

// Bodies that are not one JSON value of one type.
type (
	oneOrMany struct{ of any }
	lines     struct{ of any }
	records   struct{}
)

// parameters describes those of paths and queries, by name.
var parameters = map[string]struct{ kind, description string }{
	"workflow": {"string", "A workflow's name"},
	"queue":    {"string", "A queue's name"},
	keyHeader: {
		"string", "Names the post. Alike posts with different keys all count, and one key counts once. " +
			"Of jobs, it is for those that replace; others go by their id. " +
			"Any other change with a key outlasts its caller, and a repeat to that node gets the first answer",
	},
	"id":           {"string", "An id. In a query it can be repeated"},
	"name":         {"string", "A schedule's name"},
	"lease":        {"string", "As it came with the job"},
	"batch":        {"integer", "A batch's number"},
	"partition":    {"integer", "Only this partition"},
	"branch":       {"string", "Only this branch, and those within it"},
	"where":        {"string", "FIELD=VALUE, which the rows or records must have. It can be repeated"},
	"output":       {"string", "A branch, a route or a destination"},
	"from":         {"string", "The next of the page before"},
	"limit":        {"integer", "The most in a page: 100 by default, and up to 1,000. Rows have no limit by default"},
	"minutes":      {"integer", "How far back: 10 by default, and up to 60"},
	"file":         {"string", "A file's path or name"},
	"reason":       {"string", "Whole words of a reject's reason. For jobs, a reason as a tally has it"},
	"group":        {"string", "A reason without its values, as the groups of rejects have it"},
	"settled":      {"boolean", "Also those that were replayed or written off"},
	"conflicts":    {"boolean", "Only the duplicates that differ from the record kept, each with its whole text"},
	"latest_first": {"boolean", "Start with the latest batch"},
	"key":          {"string", "A job's key. For sessions, a value of the key; repeat it for the next"},
	"state": {
		"string", "One or more of delayed, ready, running, retrying, done, broken and cancelled, with commas",
	},
	"label":   {"string", "A job's label"},
	"handler": {"string", "A handler's name"},
	"text": {
		"string", "In any letter case: a part of a job's id, key, label, arguments or errors, " +
			"or whole words in any value of a record, a row or a session",
	},
	"as_of":           {"string", "Only the jobs unchanged since then, as a tally or a job gives that time"},
	"day":             {"string", "Of UTC, written like 2026-03-01"},
	"field":           {"string", "That of a control total"},
	"limit_each":      {"integer", "The most rows of any one output"},
	"brief":           {"boolean", "Answer at once, however short the counts still are"},
	"version":         {"string", "A held file's, as the listing of rejected files has it"},
	"taken_back":      {"boolean", "Also the rows that corrections have taken back"},
	"opened_by_batch": {"integer", "Only those that have been open since that batch"},
	"verb":            {"string", "Only the jobs that it can apply to: cancel, delete, retry, run or move"},
	"row":             {"string", "A published row's id, in place of where"},
	"line":            {"integer", "A record's line in its file"},
	"since":           {"string", "A rerun starts with the first batch from that time on, or else with batch"},
	"progress":        {"boolean", "Also send lines that say how far the search has come"},
	"all":             {"boolean", "Needed to act on many jobs with no filter"},
}

type object = map[string]any

// document is an OpenAPI document in the making.
type document struct {
	schemas object
	options jsonschema.ForOptions
	err     error
}

// openAPI describes routes, in version 3.1.
func openAPI(routes []route) (any, error) {
	restore, err := jsonschema.For[txlog.Restore](nil)
	d := &document{schemas: object{}, err: err,
		options: jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
			reflect.TypeFor[time.Time]():             {Type: "string", Format: "date-time"},
			reflect.TypeFor[[]byte]():                {Type: "string", ContentEncoding: "base64"},
			reflect.TypeFor[json.RawMessage]():       {Description: "any JSON value"},
			reflect.TypeFor[tally.Amount]():          {Type: "string", Description: "an exact decimal"},
			reflect.TypeFor[machine.Position]():      {Type: "string"},
			reflect.TypeFor[map[int]txlog.Restore](): {Type: "object", AdditionalProperties: restore},
		}}}
	paths := map[string]object{}
	for _, r := range routes {
		method, path, _ := strings.Cut(r.pattern, " ")
		if paths[path] == nil {
			paths[path] = object{}
		}
		paths[path][strings.ToLower(method)] = d.operation(r, path)
	}
	return object{
		"openapi":  "3.1.0",
		"info":     object{"title": "Weir", "version": "1"},
		"paths":    paths,
		"security": []object{{"token": []string{}}},
		"components": object{
			"schemas": d.schemas, "securitySchemes": object{"token": object{"type": "http", "scheme": "bearer"}},
		},
	}, d.err
}

var pathParameter = regexp.MustCompile(`\{(\w+)\}`)

func (d *document) operation(r route, path string) object {
	all := []object{}
	add := func(name, in string) {
		p, known := parameters[name]
		if !known {
			d.err = fmt.Errorf("%s: the parameter %s is not described", r.pattern, name)
		}
		all = append(all, object{
			"name":        name,
			"in":          in,
			"required":    in == "path",
			"description": p.description,
			"schema":      object{"type": p.kind},
		})
	}
	for _, match := range pathParameter.FindAllStringSubmatch(path, -1) {
		add(match[1], "path")
	}
	if method, _, _ := strings.Cut(r.pattern, " "); r.takesKey(method) {
		r.headers = []string{keyHeader}
	}
	for _, name := range r.headers {
		add(name, "header")
	}
	for _, name := range r.query {
		add(name, "query")
	}
	if r.statuses == nil {
		r.statuses = []int{http.StatusOK}
	}
	responses := object{"default": object{"description": "A refusal", "content": d.content(Refusal{})}}
	for _, status := range r.statuses {
		responses[strconv.Itoa(status)] = object{"description": http.StatusText(status), "content": d.content(r.out)}
	}
	operation := object{"summary": r.summary, "parameters": all, "responses": responses}
	if r.role != "" {
		operation["security"] = []object{{"token": []string{string(r.role)}}}
	}
	if r.in != nil {
		operation["requestBody"] = object{"content": d.content(r.in)}
	}
	return operation
}

func (d *document) content(body any) object {
	switch b := body.(type) {
	case records:
		return object{
			"text/csv": object{}, "application/json": object{}, "application/x-ndjson": object{},
			"application/xml": object{}, avroType: object{}, xlsxType: object{},
		}
	case lines:
		return object{"application/x-ndjson": object{"schema": d.schema(b.of)}}
	case oneOrMany:
		return object{
			"application/json": object{
				"schema": object{"oneOf": []any{d.schema(b.of), object{"type": "array", "items": d.schema(b.of)}}},
			},
		}
	}
	return object{"application/json": object{"schema": d.schema(body)}}
}

func (d *document) schema(value any) any {
	t := reflect.TypeOf(value)
	schema, err := jsonschema.ForType(t, &d.options)
	if err != nil {
		d.err = err
	}
	if t.Name() == "" {
		return schema
	}
	name := strings.ToUpper(t.Name()[:1]) + t.Name()[1:]
	d.schemas[name] = schema
	return object{"$ref": "#/components/schemas/" + name}
}
