// Package testkit is the harness that the tests of every package share.
//
// A [Harness] gives a test an empty [Folder], runs and kills Weir's programs in it, and
// waits for conditions. [OnBoth] runs a test on the embedded log and on Kafka. Whatever
// a harness starts ends with its test, and a program's log is shown if the test fails.
//
// A test says what it costs with [Long], and what it needs with [Brokers] or [Tool].
// The environment decides the rest:
//
//	WEIR_TEST_BROKERS  the Kafka cluster to test on
//	WEIR_TEST_STRICT   if set, a missing tool or cluster fails a test instead of skipping it
//
// This package imports nothing of Weir's but rig, so any package's tests can use it.
// What needs the engine is in the packages below, such as servertest and logtest.
package testkit
