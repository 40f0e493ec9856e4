package command_test

import (
	"fmt"
	"os"
	"strings"

	"example.com/weir/workflow"
	"example.com/weir/workflow/command"
)

// This is all of a program's main function, which would end with os.Exit(command.Weir()).
func Example() {
	workflow.RegisterStep("mask", func(settings map[string]string) (workflow.Step, error) {
		field := []workflow.Field{{Name: settings["field"], Type: workflow.String}}
		return workflow.Step{Reads: field, Writes: field, Run: func(r workflow.Record) error {
			if number, _ := r[field[0].Name].(string); len(number) > 3 {
				r[field[0].Name] = number[:len(number)-3] + "xxx"
			}
			return nil
		}}, nil
	})
	os.Args = strings.Fields("billing run testdata/workflow.yaml --dry-run")
	fmt.Println("exit status", command.Weir())
	// Output:
	// would write to out:
	// called,seconds
	// 0046701234xxx,60
	//
	// a dry run, with no earlier state and a flush at the end; nothing was stored
	// files read                  1
	// records read                1
	//   rejected                  0
	//   duplicates                0
	//   accepted                  1
	// rows written                1  in 1 file
	// exit status 0
}
