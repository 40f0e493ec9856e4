// Package remote tests sources and destinations on real servers: SeaweedFS for
// S3, OpenSSH for SFTP, and Apache Kafka. `scripts/tools install` installs the first two.
package remote
