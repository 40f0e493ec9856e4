// Package destinations tests output on SeaweedFS, OpenSSH and Apache Kafka, with
// real processes. A test whose server is not installed is skipped.
package destinations
