package profiles

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/base/suggest"
)

// This file reads the settings that are given while Weir runs, as JSON or YAML.

// JSON may escape an emoji as two halves, which YAML does not allow. An escaped backslash is matched to get past it.
var surrogatePair = regexp.MustCompile(`\\\\|(?i:\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})`)

func asYAML(settings string) []byte {
	if !json.Valid([]byte(settings)) {
		return []byte(settings)
	}
	return surrogatePair.ReplaceAllFunc([]byte(settings), func(escape []byte) []byte {
		var character string
		_ = json.Unmarshal([]byte(`"`+string(escape)+`"`), &character) // it is from valid JSON
		quoted := strconv.QuoteToASCII(character)
		return []byte(quoted[1 : len(quoted)-1])
	})
}

// parseSettings reads the text of a request. expected is the error for one that it can say nothing better about.
func parseSettings(at Position, settings, expected string) (*yaml.Node, error) {
	var document yaml.Node
	if err := yaml.Unmarshal(asYAML(settings), &document); err != nil || len(document.Content) == 0 {
		for _, h := range syntaxHints {
			if h.cause.MatchString(settings) {
				return nil, at.Errorf("%s; %s", expected, h.hint)
			}
		}
		return nil, at.Errorf("%s", expected)
	}
	top := document.Content[0]
	if top.Kind != yaml.MappingNode || top.Style&yaml.FlowStyle == 0 {
		return top, nil
	}
	// Between braces, YAML takes `threads:5`, or the FRI of `MON,FRI`, for a key that is null. A change would drop it.
	for pair := range slices.Chunk(top.Content, 2) {
		if value := pair[1]; value.ShortTag() == "!!null" && value.Value == "" {
			return nil, at.Errorf("%.100q is read as a key with no value; put quotes around a value that has a comma, "+
				"and a space and a value after each key's colon", pair[0].Value)
		}
	}
	return top, nil
}

// parseChanges reads a request to change some settings, and returns a mapping.
func parseChanges(at Position, changes string) (*yaml.Node, error) {
	const expected = `expected the settings to change, written like {"key": "value"}`
	top, err := parseSettings(at, changes, expected)
	if err == nil && top.Kind != yaml.MappingNode {
		return nil, at.Errorf("%s", expected)
	}
	return top, err
}

// requested returns settings that came in a request. what names them in errors.
func (all *Queues) requested(what, settings, example string) (node, error) {
	at := Position{File: what}
	top, err := parseSettings(at, settings, "expected settings such as "+example)
	if err != nil {
		return node{}, err
	}
	r := &reader{untrusted: true, profiles: map[string]map[string]node{"calendar": {}}}
	for name, calendar := range all.calendars {
		calendar.reader = r
		r.profiles["calendar"][name] = calendar
	}
	return node{reader: r, yaml: top, at: at}, nil
}

// Define reads the settings of a queue that is in no file.
func (all *Queues) Define(name, settings string) (*Queue, error) {
	n, err := all.requested("queue "+name, settings, `{"handler": "mail"}`)
	if err != nil {
		return nil, err
	}
	q := n.queue(name, all)
	return q, n.mistakes()
}

// Override returns a queue from the files, with some settings in place of theirs.
func (all *Queues) Override(name, settings string) (*Queue, error) {
	n, err := all.requested("queue "+name, settings, `{"threads": 2}`)
	if err != nil {
		return nil, err
	}
	q := *all.Queues[name]
	known := tuningKeys(&q)
	n.pairs(func(key string, value node) {
		if known[key] == nil {
			value.failf("of a queue in the queue file, only these can be changed here: %s",
				strings.Join(slices.Sorted(maps.Keys(known)), ", "))
		}
	})
	if len(n.errors) == 0 {
		n.read(known)
		n.checkQueue(&q)
	}
	return &q, n.mistakes()
}

// DefineSchedule reads the settings of a schedule that is in no file. find returns a queue's settings, or nil.
func (all *Queues) DefineSchedule(name, settings string, find func(queue string) *Queue) (Schedule, error) {
	n, err := all.requested("schedule "+name, settings, `{"cron": "30 1 * * *", "queue": "mail"}`)
	if err != nil {
		return Schedule{}, err
	}
	s := n.schedule(name, all, find)
	return s, n.mistakes()
}

// SettingsAsJSON returns each key of some valid settings, and its value.
func SettingsAsJSON(settings string) map[string]json.RawMessage {
	values := map[string]json.RawMessage{}
	if n, err := (&Queues{}).requested("", settings, ""); err == nil {
		n.pairs(func(key string, value node) {
			values[key], _ = json.Marshal(value.jsonValue()) // of types that JSON has
		})
	}
	return values
}

// ChangeQueue returns a queue's settings with some keys changed. Both texts are JSON or YAML,
// and the first may be empty. A key that is changed to null goes back to its default.
func ChangeQueue(name, settings, changes string) (string, error) {
	return mergeSettings("queue "+name, settings, changes, func(n node) { n.queue(name, defaultQueues()) })
}

// CheckTuning refuses changes to a queue's settings other than those that a queue in a file takes.
// The rest say what it runs, where and as whom.
func CheckTuning(name, changes string) error {
	top, err := parseChanges(Position{File: "queue " + name}, changes)
	if err != nil {
		return errs.Mark(err, errs.ErrInvalid)
	}
	known := tuningKeys(&Queue{})
	for pair := range slices.Chunk(top.Content, 2) {
		if key := pair[0]; key.Kind != yaml.ScalarNode || known[key.Value] == nil {
			return fmt.Errorf("%.100q is not one of %s", key.Value, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
		}
	}
	return nil
}

// ChangeSchedule is like ChangeQueue, for a schedule.
func ChangeSchedule(name, settings, changes string) (string, error) {
	return mergeSettings("schedule "+name, settings, changes, func(n node) {
		n.schedule(name, defaultQueues(), NewQueue)
	})
}

// mergeSettings takes the keys that there are from read, the settings' reader.
func mergeSettings(what, settings, changes string, read func(node)) (string, error) {
	var old yaml.Node
	if err := yaml.Unmarshal(asYAML(settings), &old); err != nil {
		return "", err
	}
	at := Position{File: what}
	changed, err := parseChanges(at, changes)
	if err != nil {
		return "", err
	}
	known := slices.Sorted(slices.Values(probe(newReader("", queueProfiles...), read).keys))
	var pairs [][]*yaml.Node
	if len(old.Content) > 0 {
		pairs = slices.Collect(slices.Chunk(old.Content[0].Content, 2))
	}
	for change := range slices.Chunk(changed.Content, 2) {
		pairs = slices.DeleteFunc(pairs, func(pair []*yaml.Node) bool { return pair[0].Value == change[0].Value })
		if change[1].ShortTag() != "!!null" {
			pairs = append(pairs, change)
		} else if key := change[0].Value; !slices.Contains(known, key) { // as no reader will see it
			return "", at.Errorf(unknownKey, key, suggest.Nearest(key, known))
		}
	}
	merged, err := yaml.Marshal(&yaml.Node{Kind: yaml.MappingNode, Content: slices.Concat(pairs...)})
	return string(merged), err
}
