package profiles

import (
	"fmt"
	"regexp"
	"strings"
)

// SQS is a queue on Amazon SQS, and how to reach it.
type SQS struct {
	Account    string // empty for that of the credentials
	Name       string
	Connection *S3 // the same settings, with no bucket
}

// String returns its address, which holds no secret.
func (s *SQS) String() string { return "sqs://" + strings.TrimPrefix(s.Account+"/"+s.Name, "/") }

// IsFIFO reports whether it keeps order. SQS has the name say so.
func (s *SQS) IsFIFO() bool { return strings.HasSuffix(s.Name, ".fifo") }

// isSame reports whether two are surely one queue. With no account, other credentials could mean another.
func (s *SQS) isSame(other *SQS) bool {
	identity := func(s *SQS) string {
		c := s.Connection
		if s.Account == "" {
			return fmt.Sprintln(s, c.Endpoint, c.Region, c.AccessKey)
		}
		return fmt.Sprintln(s, c.Endpoint, c.Region)
	}
	return other != nil && identity(s) == identity(other)
}

var sqsAddress = regexp.MustCompile(`^(?i:sqs)://(?:(\d{12})/)?([\w-]{1,80}|[\w-]{1,75}\.fifo)$`)

// sqsAt reads the key that holds an address and the one that holds its settings, and adds both to known.
// It returns nil if there is no address.
func (n node) sqsAt(known keys, addressKey, settingsKey string) *SQS {
	if !n.has(addressKey) {
		known[addressKey] = func(n node) { n.text() }
		known[settingsKey] = func(n node) {
			n.failf("is for an address such as `%s: sqs://QUEUE`, and there is none", addressKey)
			n.orProfile("sqs").sqsConnection() // which shows the keys to the schema
		}
		return nil
	}
	s := &SQS{Connection: &S3{}}
	hasSettings := n.has(settingsKey)
	known[addressKey] = func(n node) {
		if !n.inFile() {
			return
		}
		if match := sqsAddress.FindStringSubmatch(n.text()); match != nil {
			s.Account, s.Name = match[1], match[2]
		} else {
			n.failf("write sqs://QUEUE or sqs://ACCOUNT/QUEUE, with the region or the endpoint under %s", settingsKey)
		}
		if !hasSettings {
			n.failf("needs `%s` beside it, with the region and the credentials", settingsKey)
		}
	}
	known[settingsKey] = func(n node) {
		if n.inFile() {
			s.Connection = n.orProfile("sqs").sqsConnection()
		}
	}
	return s
}

func (n node) sqsConnection() *S3 {
	c := n.s3("")
	if c.Region == "" && c.Endpoint == nil {
		n.failf("needs the region, such as eu-west-1, or the endpoint of another server")
	}
	return c
}

// checkFrom refuses a source whose messages would all break, go round for ever, or run in two queues.
func (n node) checkFrom(q *Queue, all *Queues) {
	if q.From == nil || len(n.errors) > 0 {
		return
	}
	if q.Name == StandardQueue {
		n.failf("a message names no handler, so the standard queue takes no `from`; make a queue for %s", q.From)
	}
	if h := all.Handlers[q.Handler]; h != nil && q.From.isSame(h.SQS) {
		n.failf("would hand each job back to %s, which it takes them from", q.From)
	}
	for _, other := range all.Queues {
		if q.From.isSame(other.From) {
			n.failf("queue %s takes its jobs from %s too, and each message would go to either", other.Name, q.From)
		}
	}
}
