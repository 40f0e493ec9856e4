// Package node puts the engine together: it opens the log, and runs workflows, queues
// and the server on it. The packages workflow and cli are thin layers over it.
//
// Its parts, from the outside in:
//
//   - A node is a process: its role, its server, and a runner for each workflow.
//   - A runtime is the open log, and what all workflows on it share.
//   - A deployment is one workflow's topics on that log.
//   - A runner is the node's part in a deployment: its collector and its partitions.
//
// Only setup.go asks whether the log is embedded or shared. The rest goes by the
// txlog.Coordinator, so an embedded node is a cluster of one.
//
// Every function here can be interrupted at any moment, by its context or by a
// crash, and called again. No record is then lost or counted twice.
package node
