package profiles

import (
	"regexp"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// profileReaders read a profile of each kind, as the place that names it would.
var profileReaders = map[string]func(node){
	"partition":      func(n node) { n.readPartition(&Partition{}) },
	"dedup":          func(n node) { n.dedup() },
	"aggregate":      func(n node) { n.aggregate() },
	"format":         func(n node) { n.read(formatKeys(&Format{})) },
	"inter_workflow": func(n node) { n.interWorkflow() },
	"calendar":       func(n node) { n.calendar() },
	"recurrence":     func(n node) { n.recurrence() },
	"s3":             func(n node) { n.s3("") },
	"sqs":            func(n node) { n.sqsConnection() },
	"sftp":           func(n node) { n.sftp("", "") },
	"kafka":          func(n node) { n.kafka(nil) },
	Postgres:         func(n node) { n.readDatabase(&Database{}) },
	MySQL:            func(n node) { n.readDatabase(&Database{}) },
}

// WorkflowSchema returns the JSON Schema of a workflow file, with the steps that
// the program has registered. It knows each key and its kind of value, but not which go together.
func WorkflowSchema() *jsonschema.Schema {
	return probeSchema("Weir workflow", workflowProfiles, func(n node) { n.workflow() })
}

// QueueSchema is like WorkflowSchema, for a queue file.
func QueueSchema() *jsonschema.Schema {
	return probeSchema("Weir queues", queueProfiles, func(n node) {
		all := defaultQueues()
		for _, schedules := range n.readQueueFile(all) {
			schedules.readSchedules(all)
		}
	})
}

// probeSchema finds the schema of a file by running its reader on empty values; see shape.
func probeSchema(title string, kinds []string, read func(node)) *jsonschema.Schema {
	r := newReader("", kinds...)
	top := probe(r, read)
	inPlace := keys{}
	for kind := range r.profiles {
		inPlace[kind] = func(n node) { n.pairs(func(_ string, n node) { profileReaders[kind](n) }) }
	}
	for _, item := range (node{reader: r, shape: top.child("profiles")}).items() {
		item.shape.noteText() // a file of them
		item.read(inPlace)
	}
	s := top.schema()
	s.Schema, s.Title = "http://json-schema.org/draft-07/schema#", title
	return s
}

func (s *shape) schema() *jsonschema.Schema {
	var forms []*jsonschema.Schema
	if s.text {
		forms = s.textForms()
	}
	if s.keys != nil {
		object := &jsonschema.Schema{
			Types: []string{"object", "null"}, Required: s.required, Properties: map[string]*jsonschema.Schema{},
			AdditionalProperties: &jsonschema.Schema{Not: &jsonschema.Schema{}},
		}
		for _, key := range s.keys {
			object.Properties[key] = s.children[key].schema()
		}
		forms = append(forms, object)
	} else if each := s.children[anyName]; each != nil {
		forms = append(forms, &jsonschema.Schema{
			Types: []string{"object", "null"}, AdditionalProperties: each.schema(),
		})
	}
	if s.item != nil { // one item needs no brackets
		list := &jsonschema.Schema{Types: []string{"array", "null"}, Items: s.item.schema()}
		forms = append(forms, list, s.item.schema())
	}
	if len(forms) == 1 {
		forms[0].Description = s.about
		return forms[0]
	}
	return &jsonschema.Schema{Description: s.about, AnyOf: forms}
}

func (s *shape) textForms() []*jsonschema.Schema {
	const variable = `\$\{\w+\}`
	switch {
	case s.least != nil:
		return []*jsonschema.Schema{
			{Type: "integer", Minimum: s.least, Maximum: s.most}, {Type: "string", Pattern: `^-?\d+$|` + variable},
		}
	case s.choices == nil:
		return []*jsonschema.Schema{{Types: []string{"string", "number", "boolean", "null"}}}
	}
	listed, pattern := &jsonschema.Schema{}, variable
	for _, choice := range s.choices {
		if !strings.HasPrefix(choice, "{") { // which only tells of another form
			listed.Enum, pattern = append(listed.Enum, choice), pattern+"|^"+inAnyCase(choice)+"$"
		}
	}
	if slices.Contains(s.choices, "true") {
		listed.Enum = append([]any{true, false}, listed.Enum...)
	}
	if s.anyOther {
		pattern = ""
	}
	return []*jsonschema.Schema{listed, {Type: "string", Pattern: pattern}}
}

var letter = regexp.MustCompile(`[a-z]`)

// inAnyCase spells out each letter, as a schema's patterns have no flags.
func inAnyCase(word string) string {
	return letter.ReplaceAllStringFunc(regexp.QuoteMeta(word), func(l string) string {
		return "[" + l + strings.ToUpper(l) + "]"
	})
}
