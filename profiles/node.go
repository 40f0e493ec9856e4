package profiles

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/zeebo/xxh3"
	"go.yaml.in/yaml/v3"

	"example.com/weir/internal/base/suggest"
)

const (
	maxErrors = 20
	maxNodes  = 100_000 // aliases can make a small file stand for a vast one
)

// reader gathers the profiles and the mistakes of one Load.
type reader struct {
	profiles    map[string]map[string]node // by kind and name
	dir         string                     // the workflow file's
	errors      []*Error
	visited     int
	branchDepth int
	reading     xxh3.Hasher
	source      source
	untrusted   bool // the text is from a request, and must not read the environment
}

// node is a YAML value and where it stands. Its methods note a mistake and
// return a zero value, so that one pass finds all mistakes.
type node struct {
	*reader
	yaml  *yaml.Node
	at    Position
	path  string // such as collect.fields.ts
	isKey bool
	// shape is nil unless the schema is being probed.
	shape *shape
}

// failf notes a mistake, unless one is already known on that line.
func (n node) failf(format string, args ...any) {
	if len(n.errors) >= maxErrors || slices.ContainsFunc(n.errors, func(e *Error) bool { return e.At == n.at }) {
		return
	}
	message := fmt.Sprintf(format, args...)
	if n.path != "" {
		message = n.path + ": " + message
	}
	n.errors = append(n.errors, &Error{n.at, message})
}

// child returns a value inside this one, and follows an alias.
func (n node) child(y *yaml.Node, line int, path string) node {
	c := node{reader: n.reader, yaml: y, at: Position{n.at.File, line}, path: path}
	if y.Kind == yaml.AliasNode {
		c.yaml = y.Alias
	}
	if n.source.read != nil {
		n.source.read[y] = true
	}
	n.visited++
	if n.visited > maxNodes {
		c.failf("the file expands to more than %d values", maxNodes)
		c.yaml = &yaml.Node{Kind: yaml.ScalarNode}
	}
	return c
}

// empty stands for a key that was left out.
func (n node) empty(path string) node {
	return n.child(&yaml.Node{Kind: yaml.ScalarNode}, n.at.Line, path)
}

func (n node) isText() bool  { return n.yaml.Kind == yaml.ScalarNode }
func (n node) isEmpty() bool { return n.isText() && n.yaml.Value == "" }

// pairs visits a mapping in the order written.
func (n node) pairs(visit func(key string, value node)) {
	if n.shape != nil {
		n.probePairs(visit)
		return
	}
	if n.yaml.Kind != yaml.MappingNode && !n.isEmpty() {
		n.failf("expected keys and values, such as `key: value`")
		return
	}
	seen := map[string]int{}
	for pair := range slices.Chunk(n.yaml.Content, 2) {
		keyNode := n.child(pair[0], pair[0].Line, n.path)
		keyNode.isKey = true
		key := keyNode.text()
		value := n.child(pair[1], pair[0].Line, strings.TrimPrefix(n.path+"."+key, "."))
		if line, twice := seen[key]; twice {
			value.failf("already set on line %d", line)
			continue
		}
		seen[key] = value.at.Line
		value.noteRead("")
		visit(key, value)
	}
}

// keys says what to do with each key that a mapping may have.
type keys map[string]func(node)

// read hands the value of each key in a mapping to its function, and notes keys that are unknown or
// missing.
func (n node) read(known keys, required ...string) {
	if n.shape != nil {
		n.probeKeys(known, required)
		return
	}
	before := len(n.errors)
	missing := slices.Clone(required)
	n.pairs(func(key string, value node) {
		if use := known[key]; use != nil {
			missing = slices.DeleteFunc(missing, func(k string) bool { return k == key })
			use(value)
			return
		}
		nearest := suggest.Nearest(key, slices.Sorted(maps.Keys(known)))
		missing = slices.DeleteFunc(missing, func(k string) bool { return k == nearest })
		value.path = n.path
		value.failf(unknownKey, key, nearest)
	})
	if len(missing) > 0 && (n.yaml.Kind == yaml.MappingNode || len(n.errors) == before) {
		n.failf("missing %s", strings.Join(missing, ", "))
	}
}

const unknownKey = "unknown key %q; the nearest valid key is %q"

// items returns the items of a list. A single value is a list of one.
func (n node) items() []node {
	if n.shape != nil {
		return n.probeItems()
	}
	if n.isEmpty() {
		return nil
	}
	if n.yaml.Kind != yaml.SequenceNode {
		return []node{n}
	}
	var items []node
	for _, y := range n.yaml.Content {
		items = append(items, n.child(y, y.Line, n.path))
	}
	return items
}

// rawText returns a value as written, whatever type YAML would give it.
func (n node) rawText() string {
	n.shape.noteText()
	if !n.isText() {
		n.failf("expected a single value")
	}
	text := n.expand(n.yaml.Value)
	if !n.isKey {
		n.noteRead(text)
	}
	return text
}

func (n node) text() string {
	text := n.rawText()
	if text == "" {
		n.failf("needs a value")
	}
	return text
}

func (n node) ref() Ref { return Ref{n.text(), n.at} }

func (n node) refs() []Ref {
	var refs []Ref
	for _, item := range n.items() {
		ref := item.ref()
		if slices.ContainsFunc(refs, func(r Ref) bool { return r.Name == ref.Name }) {
			item.failf("%q is listed twice", ref.Name)
		}
		refs = append(refs, ref)
	}
	return refs
}

// oneOf returns the choice that the value spells, in any letter case.
func (n node) oneOf(choices ...string) string {
	n.shape.noteChoices(choices)
	text := n.text()
	if !slices.Contains(choices, strings.ToLower(text)) {
		n.failf("%q is not one of %s", text, strings.Join(choices, ", "))
	}
	return strings.ToLower(text)
}

func (n node) bool() bool {
	return slices.Contains([]string{"true", "yes", "on"}, n.oneOf("true", "false", "yes", "no", "on", "off"))
}

func (n node) int(least, most int) int {
	n.shape.noteRange(least, most)
	value, err := strconv.Atoi(n.text())
	if err != nil || value < least || value > most {
		n.failf("%q is not a whole number from %d to %d", n.text(), least, most)
	}
	return value
}

func (n node) size(least, most uint64) int64 {
	n.shape.describe("A size, such as 500kB, 16MB or 1GiB.")
	value, err := humanize.ParseBytes(n.text())
	if err != nil || value < least || value > most || strings.Contains(n.text(), ",") {
		n.failf("%q is not a size from %s to %s", n.text(), humanize.Bytes(least), humanize.Bytes(most))
	}
	return int64(value)
}

var days = regexp.MustCompile(`^(\d{1,5})([dw])(.*)$`)

func (n node) duration(least time.Duration) time.Duration {
	n.shape.describe("A duration, such as 90s, 15m, 12h, 30d or 2w.")
	value, err := ParseDuration(n.text(), least)
	if err != nil {
		n.failf("%v", err)
	}
	return value
}

// ParseDuration adds days and weeks to Go's units.
func ParseDuration(written string, least time.Duration) (time.Duration, error) {
	const most = 100 * 366 * 24 * time.Hour
	text := strings.ReplaceAll(written, " ", "")
	hours := ""
	if m := days.FindStringSubmatch(text); m != nil {
		count, _ := strconv.Atoi(m[1]) // at most 5 digits
		hours = strconv.Itoa(count*map[string]int{"d": 24, "w": 7 * 24}[m[2]]) + "h"
		text = m[3]
	}
	value, err := time.ParseDuration(hours + text)
	if err != nil || value < least || value > most {
		return 0, fmt.Errorf("%.100q is not a duration from %s to 100 years; write it like 90s, 15m, 12h, 30d or 2w",
			written, least)
	}
	return value, nil
}
