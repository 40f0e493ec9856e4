// Package e2e tests Weir as its users meet it: the real programs, on real files
// and real Apache Kafka. Tests that need Kafka are skipped unless WEIR_TEST_BROKERS
// names a cluster.
package e2e
