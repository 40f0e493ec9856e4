// Package aggregate groups the records of one partition: for one batch, or in sessions and
// windows that stay open across batches. It is a part of the engine, and not a stable API.
//
// A result depends only on which records each batch had: never on the order in which they
// were added, nor on when state was written back. Sums are exact for that reason, float
// sums too, which are rounded once at the end. Where order has a meaning, it is that of
// the records' stamps.
//
// The package has no log, no files and no clock. It reads committed state and hands its
// changes to the caller, who must commit them or drop the Step.
//
// # Words
//
//	group     the records that make one row; in memory, a number that indexes each column
//	column    one function's running value for every group (function.go)
//	stamp     a record's place in the order: its time, batch, file and line
//	session   a group that can outlive its batch; a window is one too
//	entry     all that is stored of one key: its open sessions, timers and counters
//	horizon   record time less grace; what is due by then closes
//	flaw      the reason why a row's value cannot be written, which rejects that row
//
// # A batch, step by step
//
// [Open] returns a Step. With no Rules, every group closes with its batch (totals.go):
//
//  1. Add finds each row's group in a hash table, and updates the columns (grouptable.go).
//  2. When the caller commits, Flush writes the groups to state in packs and empties the
//     table. It reads nothing, so one key can be in many packs (pack.go).
//  3. Close merges the packs, as many as fit in memory at a time, and emits the rows.
//
// With Rules, groups can stay open (sessions.go):
//
//  1. Add touches no stored session. In a plain window no record bears on another, so it
//     folds rows into groups as above. Otherwise it buffers each key's records as they are
//     (events.go), and Flush spills those of a very large key in order of time (spill.go).
//  2. Close goes through the keys that had records. For each, it loads the entry (entry.go),
//     takes in what arrived, emits the sessions that are due, and writes back the rest with
//     their timers (update.go). Buffered records and stored sessions are merged in one pass
//     in order of time, which rejects records that are late or unmatched (merge.go).
//  3. On a flush, or if the rules have changed, it does the same for every stored key.
//  4. It fires the timers that are due, and does the same for their keys (timer.go). So the
//     cost of a batch does not depend on how many sessions are open.
//  5. Last it stores the new horizon (watermark.go). Until then Close can begin again after
//     any commit, as updating a key a second time changes nothing.
//
// Where rows are folded as they come, whoever sends them can do that too, and send packs (partial.go).
//
// # Counters
//
// Much of the code keeps a cumulative counter from being billed twice. The function delta
// gives a counter's growth (counter.go) since what the key's earlier rows have billed
// (billing.go). A last or max in a session may be of a counter too (implied.go). While a key's
// records are merged, one that would spoil such a figure is rejected (check.go), as is one that
// shows a billed figure to be short (straggler.go).
//
// # Levels and balances
//
// time_weighted is of a level, which goes on from one window into the next (level.go). A Balance
// makes no rows of its own: it hands on each record with its key's running total (balance.go).
//
// # Adding a function
//
// Write a column for it, and name it in Functions, Call.Result and newColumn.
package aggregate
