package backend

import (
	"fmt"
	"net/url"
	"strings"

	"example.com/weir/internal/base/fsutil"
)

// Place says where the log is, for people, and with no secret. The options must have their defaults.
func Place(o Options) string {
	if OnKafka(o) {
		return fmt.Sprintf("Kafka at %s (topic prefix %s)", strings.Join(o.Kafka.Brokers, ","), o.Kafka.TopicPrefix)
	}
	if OnPostgres(o) {
		address, err := url.Parse(string(o.Database))
		if err != nil {
			return "PostgreSQL"
		}
		return fmt.Sprintf("PostgreSQL at %s%s (topic prefix %s)", address.Host, address.Path, o.Kafka.TopicPrefix)
	}
	return "the data folder " + fsutil.Absolute(o.Data)
}
