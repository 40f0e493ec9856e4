// Package machine is one partition of a queue, as a state machine, and the commands
// that drive it.
//
// A job is never lost, and each change to its state happens once. Of the jobs
// with one lock, only the earliest can be ready, running or backing off. A result
// counts only while its lease is live, so an attempt has exactly one outcome.
//
// The package has no log, no files and no clock. A Table reads committed state and
// hands its changes to the caller, who must commit them or drop the Table.
package machine
