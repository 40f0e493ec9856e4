// Package simulation tests the commit, publish and rescale protocols under faults.
//
// The real collector, reader and partition code run against a model of the log and a disk
// that can lose power. One actor moves at a time, and a seeded scheduler decides at
// every call who goes next and what goes wrong. A seed thus reproduces a failure:
//
//	go test ./internal/testkit/simulation -run TestFaults -seed 17 -v
//	go test ./internal/testkit/simulation -run TestFaults -seeds 5000 -v
package simulation
