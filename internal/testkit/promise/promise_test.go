package promise

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/google/jsonschema-go/jsonschema"

	"example.com/weir/internal/cli"
	"example.com/weir/profiles"
)

var update = flag.Bool("update", false, "add what is new to "+list)

const list = "testdata/offered.txt"

type offers map[string]bool

func (o offers) add(words ...string) { o[strings.TrimSpace(strings.Join(words, " "))] = true }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestNothingOfferedIsTakenAway(t *testing.T) {
	now := offers{}
	now.goAPI(t)
	now.routes(t)
	now.keys("workflow ", profiles.WorkflowSchema())
	now.keys("queues ", profiles.QueueSchema())
	for _, program := range []string{"weir", "collector", "worker"} {
		now.commands(cli.Parser(program).Model.Node)
	}
	// The words after "has" count one by one, so such a line may grow.
	text, err := os.ReadFile(list)
	must(t, err)
	have := now.expanded()
	promised := offers{}
	for line := range strings.Lines(string(text)) {
		promised[strings.TrimSpace(line)] = true
	}
	promised = promised.expanded()
	for offer := range promised {
		if !have[offer] {
			t.Errorf("this was offered, and is gone or changed: %s", offer)
		}
	}
	if *update && !t.Failed() {
		must(t, os.WriteFile(list, []byte(strings.Join(slices.Sorted(maps.Keys(now)), "\n")+"\n"), 0o666))
		return
	}
	for offer := range have {
		if !promised[offer] {
			t.Errorf("this is new; if it is meant to last for ever, run with -update: %s", offer)
		}
	}
}

func (o offers) addEach(head string, words []string) {
	o.add(head, "has", strings.Join(slices.Sorted(slices.Values(words)), " "))
}

func (o offers) expanded() offers {
	each := offers{}
	for line := range o {
		head, words, _ := strings.Cut(line, " has")
		each.add(head)
		for _, word := range strings.Fields(words) {
			each.add(head, word)
		}
	}
	return each
}

func (o offers) commands(n *kong.Node) {
	var words []string
	for _, f := range n.Flags {
		if !f.Hidden && f.Name != "help" {
			words = append(words, "--"+f.Name)
		}
	}
	for i, argument := range n.Positional {
		words = append(words, fmt.Sprintf("%d:%s", i+1, argument.Name))
	}
	o.addEach("command "+n.FullPath(), words)
	for _, child := range n.Children {
		o.commands(child)
	}
}

func (o offers) keys(path string, s *jsonschema.Schema) {
	if s == nil || strings.HasSuffix(path, "/branches/*/steps") { // which are read as any others are
		return
	}
	words := slices.Collect(maps.Keys(s.Properties))
	for _, choice := range s.Enum {
		if text, isText := choice.(string); isText && !slices.Contains(s.Enum, any(true)) {
			words = append(words, "="+strings.ReplaceAll(text, " ", "space"))
		}
	}
	if words != nil {
		o.addEach("key "+path, words)
	}
	for name, property := range s.Properties {
		o.keys(path+"/"+name, property)
	}
	o.keys(path+"/*", s.AdditionalProperties)
	for _, form := range s.AnyOf { // of which one is a list's single item
		o.keys(path, form)
	}
}

func (o offers) routes(t *testing.T) {
	var api struct {
		Paths map[string]map[string]struct{ Parameters []struct{ Name string } }
	}
	text, err := os.ReadFile("../../../docs/openapi.json") // which the server's tests hold to its routes
	must(t, err)
	must(t, json.Unmarshal(text, &api))
	for path, methods := range api.Paths {
		for method, operation := range methods {
			var words []string
			for _, p := range operation.Parameters {
				words = append(words, p.Name)
			}
			o.addEach("route "+strings.ToUpper(method)+" "+path, words)
		}
	}
}
