// Package plan checks a workflow's steps, and turns them into stages that are ready to run.
//
// A row is a slice of values, and a slot is an index in it. The steps that see one row at a
// time and keep no state form segments. Any other step ends a segment and begins the next: an
// aggregate, a balance, explode, or a dedup that is not the first segment's. Branches begin
// several, so the segments form a tree. Each has a name, which its state, its account and its
// rejects are stored by, so an edit to one branch leaves the others alone.
//
// Whoever reads a record runs all of the first segment, even the steps after dedup. The collector then
// knows every time, and partitions need only what was worked out. They run the rest.
//
// A stage is the work between two topics. Its key is always a part of the fields of each
// step in it, so the records that a step must see together reach the same partition
// whatever the workflow file prefers.
//
// # Adding a step
//
// A step on one record at a time has three parts. Take step_validate.go as the model for
// one that judges a record, and step_map.go for one that writes a field:
//
//  1. Package profiles reads its settings into a field of profiles.Step.
//  2. Package steps has its work on a row.
//  3. A file step_NAME.go here resolves its fields to slots and checks their types, and
//     planner.step calls that. It hands the work to planner.run, and the step's facts and
//     its line for people to planner.record. If the step can drop or divert a row, it
//     tells planner.decide what it reads; planner.condition does so for an expression.
//     It gets a slot for each field that it writes from planner.define.
//
// Then add NAME.yaml, a workflow with the step, to testdata/stored.txtar. The test fails
// and shows what to put in the section NAME.pins.
//
// # What is stored
//
// Texts for people are never stored or hashed, so reword them freely. Stored data depends
// on the facts that facts.go hands to package signature. Those include the order of slots
// and what each stage carries, so the layout of an existing workflow's rows cannot change.
package plan
