package profiles

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/base/secret"
)

// History keeps the workflow that each batch ran with, so that the batch can be run again after an edit.
// It keeps only the settings that were read: no comments, and no connections to servers.

var storedFormat = codec.Format{Name: "a stored workflow", Version: 1}

// Stored is a workflow as history keeps it.
type Stored struct {
	Hash string // the SHA-256 of Text
	Text []byte
}

// storedValue is a YAML value: a mapping, whose keys and values alternate; a list; or else text.
type storedValue struct {
	Text    string        `json:"text,omitempty"`
	Mapping []storedValue `json:"mapping,omitempty"`
	List    []storedValue `json:"list,omitempty"`

	// Checks has a few bits of the hash of each secret variable in Text, which show if that has changed.
	Checks map[string]string `json:"checks,omitempty"`
}

// source is the files of a workflow, as a reader has seen them.
type source struct {
	documents   []*yaml.Node // in the order that they were read
	read        map[*yaml.Node]bool
	connections map[*yaml.Node]bool
	addresses   map[*yaml.Node]string // of databases, with no password
	registered  []*yaml.Node          // the settings of such steps

	// stored is set if they come from history, and has those that are yet to be read.
	stored []storedValue
}

// LoadStored reads a workflow from history, as if it were in a file at path. It can reach no server and no queue.
func LoadStored(stored Stored, path string) (*Workflow, error) {
	r := newReader(path, workflowProfiles...)
	if err := storedFormat.Unmarshal(stored.Text, &r.source.stored); err != nil {
		return nil, err
	}
	if r.source.stored == nil {
		return nil, storedFormat.Damaged()
	}
	if err := checkSecrets(r.source.stored); err != nil {
		return nil, err
	}
	w, err := r.readWorkflow(path)
	if err != nil {
		return nil, errors.New(strings.ReplaceAll(err.Error(), path+": ", ""))
	}
	w.Stored = stored
	return w, nil
}

func (s *source) isStored() bool { return s.stored != nil }

// nextStored stands in for reading a file.
func (s *source) nextStored() (*yaml.Node, error) {
	if len(s.stored) == 0 {
		return nil, storedFormat.Damaged()
	}
	next := s.stored[0]
	s.stored = s.stored[1:]
	return next.node(), nil
}

func (v storedValue) node() *yaml.Node {
	y := &yaml.Node{Kind: yaml.ScalarNode, Value: v.Text}
	for _, child := range v.Mapping {
		y.Kind, y.Content = yaml.MappingNode, append(y.Content, child.node())
	}
	for _, child := range v.List {
		y.Kind, y.Content = yaml.SequenceNode, append(y.Content, child.node())
	}
	return y
}

func (s *source) store() Stored {
	var documents []storedValue
	for _, y := range s.documents {
		documents = append(documents, s.valueOf(y, false))
	}
	body, _ := json.Marshal(documents) // JSON can hold all of it
	text := append([]byte{storedFormat.Version}, body...)
	hash := sha256.Sum256(text)
	return Stored{Hash: hex.EncodeToString(hash[:]), Text: text}
}

func (s *source) valueOf(y *yaml.Node, registered bool) (v storedValue) {
	registered = registered || slices.Contains(s.registered, y)
	if y.Kind == yaml.AliasNode {
		y = y.Alias
	}
	switch {
	case s.connections[y]:
	case s.addresses[y] != "":
		v.Text = s.addresses[y]
	case y.Kind == yaml.ScalarNode:
		v.setText(y.Value, registered)
	case len(y.Content) == 0 || !s.read[y.Content[0]]:
	case y.Kind == yaml.MappingNode:
		v.Mapping = s.valuesOf(y.Content, registered)
	default:
		v.List = s.valuesOf(y.Content, registered)
	}
	return v
}

func (s *source) valuesOf(nodes []*yaml.Node, registered bool) (values []storedValue) {
	for _, y := range nodes {
		values = append(values, s.valueOf(y, registered))
	}
	return values
}

// A registered step may take a secret under a key that Weir does not know.
var secretName = regexp.MustCompile(`(?i)secret|key|token|pass|salt|credential`)

func (n node) noteRegistered() { n.source.registered = append(n.source.registered, n.yaml) }

// setText fills in the variables of a value, but leaves a secret to be taken from the environment again.
func (v *storedValue) setText(text string, registered bool) {
	v.Text = maskedVariable.ReplaceAllStringFunc(text, func(masked string) string {
		name := strings.Trim(masked, "\uE000\uE001")
		switch {
		case secret.IsVariable(name): // a connection's, which bears on no figure
		case registered && secretName.MatchString(name):
			if v.Checks == nil {
				v.Checks = map[string]string{}
			}
			v.Checks[name] = checkOf(name)
		default:
			return os.Getenv(name)
		}
		return masked
	})
}

// checkOf is too short to tell a secret from the many others that have it.
func checkOf(variable string) string {
	hash := sha256.Sum256([]byte(variable + "=" + os.Getenv(variable)))
	return hex.EncodeToString(hash[:2])
}

func checkSecrets(values []storedValue) error {
	for _, v := range values {
		for name, check := range v.Checks {
			if checkOf(name) != check {
				return fmt.Errorf("the variable %s had another value then; set it as it was, "+
					"or apply the new one with `weir rerun`", name)
			}
		}
		if err := cmp.Or(checkSecrets(v.Mapping), checkSecrets(v.List)); err != nil {
			return err
		}
	}
	return nil
}
