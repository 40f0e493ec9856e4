package plan

import (
	"reflect"
	"regexp"
	"slices"
	"testing"
)

func TestRewordingChangesNothingThatIsStored(t *testing.T) {
	reworded := 0
	eachPinned(t, func(t *testing.T, workflow, pins string) {
		p := mustLoad(t, workflow)
		before := p.Describe(TopicsOf("weir", "w"))
		for _, s := range p.Segments {
			for i := range s.stepLines {
				s.stepLines[i] = "other words"
			}
			for i := range s.Columns {
				s.Columns[i].description = "other words"
			}
		}
		if p.Describe(TopicsOf("weir", "w")) != before {
			reworded++
		}
		(&planner{Plan: p}).findMeanings()
		if got := pinsOf(p); got != pins {
			t.Errorf("got\n%swant\n%s", got, pins)
		}
	})
	if reworded == 0 {
		t.Error("no description changed")
	}
}

// So no phrase from a description or a message can reach a hash.
func TestEveryWordInTheFactsIsTheWorkflowsOwn(t *testing.T) {
	word := regexp.MustCompile(`[A-Za-z]+`)
	implied := []string{"csv", "jsonl", "gz", "zst", "UTC", "true", "false", "window", "start", "end", "element", "after"}
	checked := 0
	eachPinned(t, func(t *testing.T, workflow, _ string) {
		allowed := slices.Concat(word.FindAllString(workflow, -1), implied)
		eachString(reflect.ValueOf(mustLoad(t, workflow).facts()), func(text string) {
			for _, w := range word.FindAllString(text, -1) {
				checked++
				if !slices.Contains(allowed, w) {
					t.Errorf("the fact %q has the word %q", text, w)
				}
			}
		})
	})
	if checked == 0 {
		t.Error("the facts have no words")
	}
}

func eachString(v reflect.Value, visit func(string)) {
	switch v.Kind() {
	case reflect.String:
		visit(v.String())
	case reflect.Pointer, reflect.Interface:
		eachString(v.Elem(), visit)
	case reflect.Struct:
		for i := range v.NumField() {
			eachString(v.Field(i), visit)
		}
	case reflect.Slice, reflect.Map:
		for _, item := range v.Seq2() {
			eachString(item, visit)
		}
	}
}
