// Package plans tests price plans against answers that share no code with the engine: the metering
// example against SQL in DuckDB, and random workflows against a plain model of each step.
//
// For the example on a million events:
//
//	go test ./e2e/plans -run Metering -events 1000000 -timeout 1h
package plans
