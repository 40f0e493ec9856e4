// Package correction puts published figures right, and tells how any of them came about.
//
// It never subtracts, as min, last, delta and dedup have no inverse. It runs the batches again from the first
// that is affected, with the very code that ran them, and publishes the difference.
//
// # A correction, step by step
//
//  1. View the workflow's tables (past.go), and work out what the request changes in which batch (amend.go).
//  2. Lay a scratch log over those tables (scratch.go). In it, take the catalog and the state back to before
//     the first of those batches, by their history (rewind.go).
//  3. Run each batch again, with its own clock, workflow and reference files (pass.go). Keep to what operators
//     have decided on rejects (decisions.go). End with one more batch, which is the correction's own.
//  4. If records have turned up that bear on earlier batches, or have ceased to, go back to step 2 (claims.go).
//  5. Compare the rows with those that stood (diff.go), and the accounts too (accounts.go).
//  6. Stage all that the scratch log has changed, and the signed rows, and decide that in one commit (commit.go).
//
// Until that commit nothing has changed, so a dry run, a refusal, a stop and a crash all leave no trace. After
// it, history is as if the corrected batches had been the first to run, and the next correction starts from that.
//
// Explain and Find run batches again in the same way, with a tracer (trace.go), and keep nothing.
package correction
