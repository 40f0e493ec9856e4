package profiles

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

// shape is what the readers ask of a value. It is found by probing: they are run
// on empty values that note each question, so it cannot differ from what they take.
// A nil shape notes nothing.
type shape struct {
	text        bool
	about       string
	choices     []string
	anyOther    bool // the choices are only suggestions
	least, most *float64

	keys     []string // nil unless it is a mapping with fixed keys
	required []string
	children map[string]*shape
	item     *shape
}

// anyName is the key of a mapping whose keys the user chooses.
const anyName = "any"

// leads show the keys that are read only beside a certain address.
var leads = func() map[string][]string {
	databases := []string{
		`{from: "postgres://user@host/db", to: "postgres://user@host/db", postgres: {}}`,
		`{from: "mysql://user@host/db", to: "mysql://user@host/db", mysql: {}}`,
	}
	places := []string{
		`{from: "s3://bucket/", to: "s3://bucket/", s3: {}}`,
		`{from: "sftp://user@host/", to: "sftp://user@host/", sftp: {}}`,
		`{from: "kafka://host/topic", to: "kafka://host/topic", kafka: {}}`,
		`{to: "queue://name"}`,
		`{inter_workflow: {}}`,
	}
	places = append(places, databases...)
	return map[string][]string{
		"outbox": {
			`{database: "postgres://user@host/db", postgres: {}}`, `{database: "mysql://user@host/db", mysql: {}}`,
		},
		"collect": places, "forward": places, "route": places, "lookup": databases, "tiers": databases,
		SuccessLog: places, FailureLog: places, DebugLog: places,
		"large_messages": {`{repository: "s3://bucket/", s3: {}}`},
	}
}()

func (s *shape) child(key string) *shape {
	if s.children == nil {
		s.children = map[string]*shape{}
	}
	if s.children[key] == nil {
		s.children[key] = &shape{}
	}
	return s.children[key]
}

func (s *shape) noteText() {
	if s != nil {
		s.text = true
	}
}

func (s *shape) describe(about string) {
	if s != nil {
		s.about = about
	}
}

// noteChoices adds to those that the key has beside other addresses.
func (s *shape) noteChoices(choices []string) {
	for i := 0; s != nil && i < len(choices); i++ {
		if !slices.Contains(s.choices, choices[i]) {
			s.choices = append(slices.Clip(s.choices), choices[i])
		}
	}
}

// noteFormats is for a value that may also name a profile.
func (s *shape) noteFormats(names []string) {
	if s != nil {
		s.text = true
		s.choices = names
		s.anyOther = true
	}
}

func (s *shape) noteRange(least, most int) {
	if s != nil {
		s.least, s.most = new(float64(least)), new(float64(most))
	}
}

// probe returns the shape of the mapping that read takes.
func probe(r *reader, read func(node)) *shape {
	top := &shape{}
	read(node{reader: r}.samples(top, "")[1])
	return top
}

// samples returns the values that stand for whatever a key may have.
func (n node) samples(s *shape, key string) (samples []node) {
	for _, text := range append([]string{`""`, `{}`}, leads[key]...) {
		var document yaml.Node
		_ = yaml.Unmarshal([]byte(text), &document) // the texts are constants
		samples = append(samples, node{reader: n.reader, yaml: document.Content[0], path: key, shape: s})
	}
	return samples
}

func (n node) probePairs(visit func(key string, value node)) {
	if n.isText() {
		return
	}
	for pair := range slices.Chunk(n.yaml.Content, 2) {
		visit(pair[0].Value, node{reader: n.reader, yaml: pair[1], shape: n.shape.child(pair[0].Value)})
	}
	for _, sample := range n.samples(n.shape.child(anyName), anyName) {
		visit(anyName, sample)
	}
}

func (n node) probeKeys(known keys, required []string) {
	s := n.shape
	if n.isText() {
		return
	}
	if s.keys == nil {
		s.required = slices.Clone(required)
	}
	s.required = slices.DeleteFunc(s.required, func(key string) bool { return !slices.Contains(required, key) })
	for key, use := range known {
		if !slices.Contains(s.keys, key) {
			s.keys = append(s.keys, key)
		}
		for _, sample := range n.samples(s.child(key), key) {
			use(sample)
		}
	}
}

func (n node) probeItems() []node {
	if n.shape.item == nil {
		n.shape.item = &shape{}
	}
	return n.samples(n.shape.item, n.path)
}
