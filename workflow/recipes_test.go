package workflow_test

import (
	"os"
	"strings"
	"testing"

	"example.com/weir/internal/testkit"
)

// ExampleRegisterStep runs this file, and checks its rows.
func TestTheExampleOfAStepRunsTheManualsRecipe(t *testing.T) {
	recipe := testkit.Recipe(t, "docs/guide/go.md#add-a-step")
	file, err := os.ReadFile("testdata/step/workflow.yaml")
	if err != nil || !strings.Contains(string(file), recipe) {
		t.Errorf("the example's workflow does not have\n%s%v", recipe, err)
	}
}
