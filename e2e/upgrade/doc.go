// Package upgrade tests that what each release stored opens whole in this one.
//
// A folder formats-N in testdata is one set of format versions: a backup of a data folder
// and a dump of topics, made by the first half of a story. The tests tell the second half.
// A folder half-done-N is what a release left when it was killed in the middle of a batch,
// with dedup keys, open sessions and drafts of its output. The tests finish that batch.
//
// The folders never change. With new versions, add them:
//
//	export WEIR_TEST_BROKERS=$(scripts/kafka start)
//	go test ./e2e/upgrade -run Record -record formats-3
//	go test ./e2e/upgrade -run Record -record half-done-2 -record-with /path/to/weir
package upgrade
