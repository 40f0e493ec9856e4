// Package dedup remembers the keys of one partition and finds duplicates.
//
// A key is remembered as a 128-bit fingerprint, for at least as long as asked.
// Fingerprints are stored in runs of up to 256 that expire together. In memory a
// tag table holds 40 bits of each and the number of its run, so a new key costs
// no read and a duplicate at most one. Its run also gives the Digest that the key was
// stored with, by which a true repeat is told from a conflict.
//
// A Set that is not FullyLoaded has no such table, as it would take too long to load or
// too much memory. It is told which keys are coming, and scans the runs for those.
//
// The package has no log, no files and no clock. It reads committed state and
// hands its changes to the caller, who must commit them or drop the Set.
//
// It is part of the engine, and not a stable API.
package dedup
