// Package audit tests repair, chains and a user's own worker with real processes,
// embedded and on Kafka, under kill -9.
package audit
