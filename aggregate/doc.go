// Package aggregate groups the records of one partition and batch.
//
// A result depends only on which records were added: never on their order, nor
// on when the table was written back. Sums are exact for that reason, float sums
// too, which are rounded once at the end.
//
// The package has no log, no files and no clock. It reads committed state and
// hands its changes to the caller, who must commit them or drop the Table.
package aggregate
