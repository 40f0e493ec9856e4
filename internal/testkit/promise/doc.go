// Package promise tests that what a release offered to programs is still there:
// the Go API, commands and flags, the keys of workflow and queue files, and routes.
//
// testdata/offered.txt lists it all. A line is added with
// `go test ./internal/testkit/promise -update`, and never removed.
package promise
