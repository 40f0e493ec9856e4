// Package secure tests the programs against a broker that demands TLS, SASL and
// ACLs. The test starts that broker itself, with scripts/kafka.
package secure
