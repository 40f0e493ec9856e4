// Package brokers tests what needs brokers with settings of their own: a change of
// leader, and transactional ids that expire. It starts two, with scripts/kafka.
package brokers
