// Package dedup remembers the keys of one partition and finds duplicates.
//
// A key is remembered as a 128-bit fingerprint, for at least as long as asked.
// Fingerprints are stored in runs of up to 256 that expire together. A run also gives
// the Digest that a key was stored with, by which a true repeat is told from a conflict.
//
// The runs are the truth. All else is an index, which is made from them and can be thrown
// away. It has an entry for each key: a tag of 40 bits, and the number of its run. A tag
// only says where to look, so a key is a duplicate only once its run has shown it.
//
//	new entries → tag table → spill → young file → merge → old file
//	              in memory           on disk, each with a filter in memory
//
// While the table fits its limit, a new key costs no read and a duplicate at most one.
// Past that it is spilled to sorted scratch files. Of those, memory holds a Bloom filter, and the
// first entry and the checksum of each page. A key that a filter lets through costs the read of
// a page. Filters take the memory that there is, so with less of it more new keys cost a read.
//
// A Set that is not FullyLoaded has no index, as that would take too long to load, or too
// much memory even with no filters. It is told which keys are coming, and scans the runs for those.
//
// The package has no log and no clock, and is handed its files. It reads committed state
// and hands its changes to the caller, who must commit them or drop the Set.
//
// It is part of the engine, and not a stable API.
package dedup
