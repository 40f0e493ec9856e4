// Package promise tests that what the user docs offer is still there: commands and
// flags, the keys of workflow and queue files, routes, and the Go API of the packages
// workflow, workflow/command and queue. No other package is a stable API.
//
// testdata/offered.txt lists it all. A line is added with
// `go test ./internal/testkit/promise -update`, and never removed.
package promise
