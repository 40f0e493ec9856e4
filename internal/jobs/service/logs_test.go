package service_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"testing"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/jobs/service"
	"example.com/weir/internal/record"
	"example.com/weir/internal/storage/backend"
	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/servertest"
	"example.com/weir/profiles"
)

// logged is a Client whose handler fails every job.
type logged struct {
	*testkit.Harness
	*service.Client
}

func openLogged(h *testkit.Harness, queues string) logged {
	h.Helper()
	h.Write("queues.yaml", "queues:\n  standard: {partitions: 1}\n"+queues)
	o := backend.Options{Kafka: backend.Kafka{Brokers: h.Cluster.Brokers, TopicPrefix: h.Cluster.Prefix}}
	client, err := service.Open(h.Context(), o, h.Path("queues.yaml"))
	h.Must(err)
	h.Cleanup(func() { _ = client.Close() })
	h.Must(client.Register(service.Code{Name: "fail", Handler: func(context.Context, *machine.Job) error {
		return errors.New("card 4111 is bad")
	}}))
	return logged{h, client}
}

func mailWith(logs string) string {
	return "  mail: {handler: fail, partitions: 2, max_attempts: 1, logs: " + logs + "}\n"
}

// breakJobs has that many jobs of mail break, and leaves its worker running.
func (l logged) breakJobs(count int, marks record.Sensitive) (stop func()) {
	var jobs []machine.Job
	for i := range count {
		jobs = append(jobs, machine.Job{Queue: "mail", ID: strconv.Itoa(i), Key: fmt.Sprint("k", i), Sensitive: marks})
	}
	l.Must(l.Enqueue(l.Context(), jobs))
	stop = l.Go(l.Work)
	testkit.Eventually(l, "the broken jobs", func() int64 { return l.counts("mail").Broken }, int64(count))
	return stop
}

func (l logged) counts(queue string) machine.Counts {
	status, err := l.Status(l.Context(), queue)
	l.Must(err)
	return status.Counts
}

func (l logged) backlog() []machine.LogBacklog {
	status, err := l.Status(l.Context(), "mail")
	l.Must(err)
	return status.Logs
}

func TestALogMakesJobsThatKeepItsSecrets(t *testing.T) {
	testkit.OnBoth(t, func(h *testkit.Harness) {
		l := openLogged(h, mailWith(`{failure: {to: "queue://alerts", key: key, columns: [id, key, error]}}`)+
			"  alerts: {virtual: true, partitions: 1}\n")
		defer l.breakJobs(1, record.Sensitive{Arguments: []string{"card"}, Key: true})()
		testkit.Eventually(h, "the alerts", func() int64 { return l.counts("alerts").Ready }, 1)
		leased, err := l.Take(h.Context(), "alerts", machine.Take{Most: 5, Worker: "w", Term: testkit.Patience}, 0)
		h.Must(err)
		j := leased[0].Job
		describe := func() string { return fmt.Sprintf("%s, %s, %s, %s", j.Label, j.By, j.Key, j.Args) }
		testkit.Equal(h, "the job", describe(),
			`mail failure log, queue:mail, k0, {"id":"0","key":"k0","error":"card 4111 is bad"}`)
		l.Mask(h.Context(), "alerts").Job(&j)
		testkit.Equal(h, "what observers see", describe(),
			`mail failure log, queue:mail, [hidden], {"error":"[hidden]","id":"0","key":"[hidden]"}`)
	})
}

func TestADestinationThatHangsHoldsNoJobBackAndItsQueueCannotBeDropped(t *testing.T) {
	testkit.Long(t)
	testkit.OnBoth(t, func(h *testkit.Harness) {
		silent, err := net.Listen("tcp", "127.0.0.1:0")
		h.Must(err)
		defer func() { _ = silent.Close() }()
		l := openLogged(h, mailWith(fmt.Sprintf(
			`{failure: {to: "postgres://u@%s/db", table: t, postgres: {timeout: 1h}}}`, silent.Addr())))
		stop := l.breakJobs(20, record.Sensitive{})
		testkit.Equal(h, "the backlog", fmt.Sprint(l.backlog()), "[{failure 20 }]")
		stop()
		h.Must(l.Close())

		l = openLogged(h, "")
		_, err = l.Act(h.Context(), "mail", machine.Filter{States: []machine.State{"broken"}}, machine.Action{Verb: "delete"}, "")
		h.Must(err)
		err = l.Delete(h.Context(), "mail", "ana")
		h.Assert(errors.Is(err, errs.ErrConflict), "dropping gave %v", err)
		testkit.MustContain(h, err.Error(), "the failure log of queue mail has 20 lines that are not delivered")
		h.Must(l.Close())

		l = openLogged(h, mailWith("{failure: failed.log}")) // with no worker
		testkit.Eventually(h, "the logs that wait", func() int { return len(l.backlog()) }, 0)
		h.Must(l.Close())
		var ids []string
		for _, e := range testkit.DecodeLines[machine.Event](h, h.Read("failed.log")) {
			ids = append(ids, e.ID)
		}
		h.Must(testkit.EachOnce(ids, 0, 19))
		h.Must(openLogged(h, "").Delete(h.Context(), "mail", "ana"))
	})
}

func TestALineThatATableRefusesWaitsAndIsNotQuotedToObservers(t *testing.T) {
	h := testkit.Embedded(t)
	db := servertest.NewDatabase(t, profiles.Postgres)
	db.Do("CREATE TABLE failures (id text, error text CONSTRAINT short CHECK (length(error) < 5))")
	l := openLogged(h, mailWith(fmt.Sprintf(`{failure: {to: %q, table: failures, columns: [id, error]}}`, db.URL.String())))
	defer l.breakJobs(1, record.Sensitive{})()
	h.Until(func() error { return testkit.Contains(l.backlog()[0].Trouble, "refuses a row", "4111") })
	backlog := l.backlog()
	l.Mask(t.Context(), "mail").Status(&service.Status{Logs: backlog})
	h.Assert(testkit.Contains(backlog[0].Trouble, "4111") != nil, "observers see %q", backlog[0].Trouble)
	db.Do("ALTER TABLE failures DROP CONSTRAINT short")
	h.Until(func() error { return db.Has("SELECT * FROM failures", "0,card 4111 is bad") })
}

func TestATopicThatIsDeletedHoldsNoJobBack(t *testing.T) {
	h := testkit.OnKafka(t)
	topic := h.Cluster.Prefix + ".lines"
	_, err := h.Cluster.Admin.CreateTopic(t.Context(), 1, 1, nil, topic)
	h.Must(err)
	l := openLogged(h, mailWith(`{debug: "kafka:///`+topic+`"}`))
	stop := l.breakJobs(2, record.Sensitive{})
	testkit.Eventually(h, "the logs that wait", func() int { return len(l.backlog()) }, 0)
	_, err = h.Cluster.Admin.DeleteTopic(t.Context(), topic)
	h.Must(err)
	h.Cluster.Settle(t)
	defer l.breakJobs(10, record.Sensitive{})()
	stop()
	testkit.Equal(h, "the lines that wait", l.backlog()[0].Lines, 8*3)
}

func TestASensitiveKeyThatIsRefusedStaysHidden(t *testing.T) {
	h := testkit.Embedded(t)
	l := openLogged(h, "  alerts: {virtual: true, partitions: 1}\n"+
		"  long: {handler: long, partitions: 1, max_attempts: 1, "+
		`logs: {failure: {to: "queue://alerts", key: error, columns: [id]}}}`+"\n")
	h.Must(l.Register(service.Code{Name: "long", Handler: func(context.Context, *machine.Job) error {
		return errors.New("card 4111 is not in " + strings.Repeat("<a>", 500))
	}}))
	marks := record.Sensitive{Arguments: []string{"card"}}
	h.Must(l.Enqueue(h.Context(), []machine.Job{{Queue: "long", ID: "a", Sensitive: marks}}))
	defer l.Go(l.Work)()
	testkit.Eventually(h, "the broken alerts", func() int64 { return l.counts("alerts").Broken }, 1)
	page, err := l.List(h.Context(), "alerts", machine.Filter{}, 1)
	h.Must(err)
	j, err := l.Get(h.Context(), "alerts", page.Jobs[0].ID, "")
	h.Must(err)
	testkit.MustContain(h, string(j.Args), "card 4111")
	l.Mask(h.Context(), "alerts").Job(&j)
	h.Assert(!strings.Contains(string(j.Args), "card 4111"), "observers see %.100s", j.Args)
}
