// Package collector turns a workflow's input into batches of records for the workers.
//
// One collector at a time owns the workflow's catalog, and all that it does is a commit to
// that table. A batch's plan is committed before any of its records, and every commit of
// records includes how far the plan has been read. Whoever owns the catalog next goes on
// from there, so each record is sent once and in order.
//
// Input comes in the units that a source.Source lists. The catalog and the audit call
// every unit a file, whatever its source, and so does this package once a unit is planned.
//
// # A batch, step by step
//
// Collect first finishes any batch that was left open, and then does this:
//
//  1. List (sources.go). The sources say which units they have. One whose Stat is as the
//     catalog remembers is passed over unread.
//  2. Prescan (prescan.go). Each other unit is read once, to hash it, to find its layout, and
//     to split it into blocks of whole records. A unit that cannot be read is rejected whole.
//     Of a file that has grown only the new part is taken (growth.go), a log is followed
//     through its rotations (rotation.go), and a file that may repeat records which are
//     counted already is held back (repeats.go). What has to be unpacked is kept (spool.go).
//  3. Begin (plan.go, begin.go). One commit stores the plan, which is the files with their
//     blocks, the clock and the reference files (lookups.go). It also sends every partition
//     a frame.Begin.
//  4. Send (send.go). The blocks are read again and checked against their hashes
//     (readahead.go). On all cores their records are parsed, taken through the steps that
//     need no state (decode.go), and given a partition (route.go). Each commit holds some
//     blocks' records, their rejects, and the position in the plan. A file is entered as known
//     in the commit that holds its last record (advance.go). The last commit sends each partition a frame.End.
//     These commits are deferred, and synced before the next step.
//  5. Release (sources.go). The sources move or delete what the catalog now shows as collected.
//  6. Finish (reports.go, manifest.go). Each partition reports once it has published its output.
//     When all have, the counts are balanced and the batch's manifest is published. Later
//     batches may be sent meanwhile.
//
// On a log that other processes share, those do the heavy part of steps 2 and 4, as readers
// (readers.go): they prescan files (scans.go) and decode splits (splits.go). Serve is their side.
// The collector still makes every commit, and makes the same ones as if it had read by itself.
//
// A batch may also have no input, to flush sessions or time them out (tick.go), or be
// made of rejects that an operator replays (replay.go).
package collector
