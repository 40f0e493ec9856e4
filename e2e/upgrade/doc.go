// Package upgrade tests that what each release stored opens whole in this one.
//
// A folder in testdata is one set of format versions: a backup of a data folder and
// a dump of topics, made by the first half of a story. The tests tell the second half.
// The folders never change. With new versions, add one:
//
//	WEIR_TEST_BROKERS=$(scripts/kafka start) go test ./e2e/upgrade -record formats-3
package upgrade
