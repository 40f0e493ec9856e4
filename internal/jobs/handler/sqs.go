package handler

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/connect/client"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/profiles"
)

// The attributes of a message that a queue which takes it from SQS reads back. They are percent-encoded.
const (
	// SQSSendingID is the same in each message that one job has led to, and in no other.
	SQSSendingID = "Weir-Sending-Id"
	SQSKey       = "Weir-Key"
	SQSLabel     = "Weir-Label"
)

// sqsQueue is a handler that hands jobs to SQS.
type sqsQueue struct {
	*profiles.SQS
	client func() (*client.SQS, error)
}

func newSQS(settings *profiles.SQS) sqsQueue {
	return sqsQueue{settings, sync.OnceValues(func() (*client.SQS, error) { return client.NewSQS(settings, 0) })}
}

func (q sqsQueue) run(ctx context.Context, job *machine.Job) error {
	sender, err := q.client()
	if err == nil {
		err = sender.Send(ctx, q.message(job))
	}
	if err == nil {
		return nil
	}
	err = fmt.Errorf("%s: %w", q.SQS, err)
	if errors.Is(err, errs.ErrInvalid) {
		return &Ending{Outcome: machine.Fatal, Err: err}
	}
	return err
}

// notXML escapes the only characters of valid JSON that SQS refuses. Those can stand only within a string.
var notXML = strings.NewReplacer("\ufffe", `\ufffe`, "\uffff", `\uffff`)

func (q sqsQueue) message(job *machine.Job) client.SQSMessage {
	// The time tells a job from a later one with its id, which must not be dropped as a repeat.
	sending := digest(fmt.Sprintf("%q %q %q %d", job.Queue, job.ID, job.Key, job.EnqueuedAt.UnixMicro()))
	m := client.SQSMessage{
		Body: notXML.Replace(string(job.Args)),
		Attributes: map[string]string{
			SQSSendingID:       sending,
			SQSKey:             url.PathEscape(job.Key),
			SQSLabel:           url.PathEscape(job.Label),
			"Weir-Queue":       url.PathEscape(job.Queue),
			"Weir-Job-Id":      url.PathEscape(job.ID),
			"Weir-Identity":    url.PathEscape(job.Identity()),
			"Weir-Enqueued-By": url.PathEscape(job.By),
		},
	}
	if q.IsFIFO() {
		m.DeduplicationID = sending
		m.Group = SQSGroup(cmp.Or(job.Key, sending))
	}
	return m
}

// SQSGroup returns a key as the id of a message group: as it is if SQS takes that, and else as a hash.
func SQSGroup(key string) string {
	const mostBytes = 128
	if len(key) > mostBytes || strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return digest(key)
	}
	return key
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:16])
}
