package queue_test

import (
	"fmt"
	"testing"

	"example.com/weir/internal/cli/doctor"
	"example.com/weir/internal/storage/backend"
	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/servertest"
)

func TestDoctorChecksTheOutboxAndSQS(t *testing.T) {
	onDatabases(t, embedded, func(s shop) {
		b := bridge{s.harness, servertest.SQS(s, false)}
		s.define(b.from(b.sqs.Endpoint),
			"handlers: {out: {sqs: sqs://missing, connection: "+sqsSettings(b.sqs.Endpoint)+"}}")
		var found string
		s.Must(doctor.Examine(s.Context(), backend.Options{}, []string{s.file()}, func(f doctor.Finding) {
			found += fmt.Sprintln(f.Level, f.Subject)
		}))
		testkit.MustContain(s, found, "ok the outbox in "+s.db.Kind, "ok the source of queue q", "problem handler out")
		s.Assert(s.db.Has("SELECT 1 FROM weir_outbox") != nil, "the table was made")
	})
}
