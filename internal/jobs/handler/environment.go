package handler

import (
	"fmt"
	"slices"
	"strings"

	"example.com/weir/internal/base/secret"
	"example.com/weir/internal/jobs/machine"
)

// environment returns the variables for an attempt. What a command prints can end up in
// a job's error, which observers read, so it inherits none of Weir's settings and secrets.
// Of two entries with one name, the later counts.
func (c command) environment(inherited []string, job *machine.Job) []string {
	variables := slices.DeleteFunc(inherited, func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return strings.HasPrefix(name, "WEIR_") || secret.IsVariable(name)
	})
	for name, value := range c.Env {
		variables = append(variables, name+"="+string(value))
	}
	return append(variables,
		"WEIR_JOB_ID="+job.ID,
		fmt.Sprint("WEIR_ATTEMPT=", job.Attempts),
		"WEIR_JOB_QUEUE="+job.Queue,
		"WEIR_JOB_KEY="+job.Key,
		"WEIR_JOB_LABEL="+job.Label,
		"WEIR_JOB_IDENTITY="+job.Identity(),
		"WEIR_JOB_ENQUEUED_BY="+job.By,
	)
}
