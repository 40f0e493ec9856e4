package main

import (
	"os"
	"slices"
)

// weirSystem runs `weir run` once for each batch, with its defaults but for the flags.
func (b *bench) weirSystem(name string, onKafka bool, flags ...string) *system {
	return &system{name: name, onKafka: onKafka, commands: func(t *trial) (runs []invocation, err error) {
		args := slices.Concat([]string{b.path("bin", "weir"), "run", "workflow.yaml", "--data", "state"}, flags)
		if onKafka {
			args = append(args, "--brokers", t.brokers, "--topic-prefix", t.id)
		}
		for _, batch := range t.batches {
			runs = append(runs, invocation{[]string{"BATCH=" + batch}, args})
		}
		return runs, os.WriteFile(t.path("workflow.yaml"), []byte(t.workflow()), 0o666)
	}}
}
