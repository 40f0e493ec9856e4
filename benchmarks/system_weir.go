package main

import (
	"os"
	"regexp"
	"slices"
)

var inputPattern = regexp.MustCompile(`in/\*\.\w+`)

// weirSystem runs `weir run` once for each batch, with its defaults but for the flags.
func (b *bench) weirSystem(name string, onKafka bool, flags ...string) *system {
	return &system{name: name, onKafka: onKafka, commands: func(t *trial) (runs []invocation, err error) {
		args := slices.Concat([]string{b.path("bin", "weir"), "run", "workflow.yaml", "--data", "state"}, flags)
		if onKafka {
			args = append(args, "--brokers", t.brokers, "--topic-prefix", t.id)
		}
		if t.flush {
			args = append(args, "--flush")
		}
		for _, batch := range t.batches {
			runs = append(runs, invocation{[]string{"BATCH=" + batch}, args})
		}
		workflow := inputPattern.ReplaceAllLiteralString(t.workflow, "${BATCH}")
		return runs, os.WriteFile(t.path("workflow.yaml"), []byte(workflow), 0o666)
	}}
}
