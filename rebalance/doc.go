// Package rebalance decides who owns which partition, and runs what it owns.
//
// Assignment is even, sticky and cooperative. A partition that should move stays
// with its owner until the new one has caught up with its state. The owner then
// commits and lets go, and a second round gives the partition to the new one.
// Partitions that do not move are never stopped.
//
// Nothing here is trusted for correctness. Two members who both think they own
// a partition are settled by the log, which fences one of them.
//
// The rounds are carried by a txlog.Coordinator, so a Member runs on any back end.
// On the embedded log it is alone, and has every partition at once.
//
// This package is not a stable API: it may change in any release. Programs use
// the packages workflow and queue.
package rebalance
