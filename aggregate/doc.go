// Package aggregate groups the records of one partition: for one batch, or in
// sessions and windows that stay open across batches.
//
// A result depends only on which records each batch had: never on the order in
// which they were added, nor on when state was written back. Sums are exact for
// that reason, float sums too, which are rounded once at the end. Where order has
// a meaning, it is that of the records' stamps.
//
// The package has no log, no files and no clock. It reads committed state and
// hands its changes to the caller, who must commit them or drop the Step.
package aggregate
