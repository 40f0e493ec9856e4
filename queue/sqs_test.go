package queue_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"example.com/weir/internal/connect/client"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/servertest"
	"example.com/weir/profiles"
	"example.com/weir/queue"
)

// bridge is a harness with a queue on SQS.
type bridge struct {
	*harness
	sqs *servertest.SQSQueue
}

func onSQS(t *testing.T, test func(b bridge, fifo bool)) {
	t.Parallel()
	t.Run("standard", func(t *testing.T) { test(bridge{embedded(t), servertest.SQS(t, false)}, false) })
	t.Run("fifo", func(t *testing.T) { test(bridge{embedded(t), servertest.SQS(t, true)}, true) })
}

func sqsSettings(endpoint string) string {
	return fmt.Sprintf("{endpoint: %q, access_key: id, secret_key: s3cret}", endpoint)
}

func (b bridge) from(endpoint string) string {
	return fmt.Sprintf("from: sqs://%s, sqs: %s", b.sqs.Name, sqsSettings(endpoint))
}

// defineSender writes a queue file whose queue q hands its jobs to SQS.
func (b bridge) defineSender(endpoint string) {
	b.Write(b.file(), fmt.Sprintf("queues:\n  standard: {partitions: 1}\n"+
		"  q: {handler: {sqs: sqs://000000000000/%s, connection: %s}, backoff: {initial: 1ms}}\n",
		b.sqs.Name, sqsSettings(endpoint)))
}

// send sends a message. A standard queue's has no group.
func (b bridge) send(group, body string) {
	b.Helper()
	m := client.SQSMessage{Body: body}
	if strings.HasSuffix(b.sqs.Name, ".fifo") {
		m.Group, m.DeduplicationID = group, machine.NewID()
	}
	b.Must(b.sqs.Send(b.Context(), m))
}

// receiveAll takes all messages off SQS.
func (b bridge) receiveAll() (all []client.SQSMessage) {
	b.Helper()
	seen := map[string]bool{}
	for b.sqs.Held() > 0 {
		some, err := b.sqs.Receive(b.Context(), time.Second)
		b.Must(err)
		for _, m := range some {
			b.Must(b.sqs.Delete(b.Context(), []client.SQSMessage{m}))
			if !seen[m.ID] {
				all = append(all, m)
			}
			seen[m.ID] = true
		}
	}
	return all
}

// meddle returns an endpoint in front of the server. Its handler gets each action, and what passes that on.
func (b bridge) meddle(handle func(action string, w http.ResponseWriter, r *http.Request, pass http.Handler)) string {
	target, err := url.Parse(b.sqs.Endpoint)
	b.Must(err)
	pass := httputil.NewSingleHostReverseProxy(target)
	pass.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handle(strings.TrimPrefix(r.Header.Get("X-Amz-Target"), "AmazonSQS."), w, r, pass)
	}))
	b.Cleanup(front.Close)
	return front.URL
}

func refuse(w http.ResponseWriter, code, message string) {
	w.WriteHeader(http.StatusBadRequest)
	_, _ = fmt.Fprintf(w, `{"__type": "com.amazonaws.sqs#%s", "message": %q}`, code, message)
}

func TestMessagesBecomeJobsAndEachGroupKeepsItsOrder(t *testing.T) {
	onSQS(t, func(b bridge, fifo bool) {
		const messages, groups = 120, 5
		b.send("g0", "<not JSON>")
		for n := range messages {
			b.send(fmt.Sprint("g", n%groups), fmt.Sprint(n))
		}
		b.define(b.from(b.sqs.Endpoint))
		b.serve("a").work()
		testkit.Eventually(b, "messages", b.sqs.Held, 0)
		testkit.Eventually(b, "jobs", func() int { return len(b.notes.All()) }, messages)
		b.Must(testkit.EachOnce(b.notes.All(), 0, messages-1))
		if fifo {
			b.wantInTurn(groups)
		}
	})
}

func TestAMessageThatIsNotJSONBecomesABrokenJob(t *testing.T) {
	b := bridge{embedded(t), servertest.SQS(t, true)}
	b.send("acme", "<not JSON>")
	b.define(b.from(b.sqs.Endpoint))
	n := b.serve("a")
	n.work()
	j := n.awaitBroken("q", 1)[""]
	testkit.Equal(b, "the body", testkit.Decode[string](b, string(j.Args)), "<not JSON>")
	testkit.Equal(b, "the key and the sender", j.Key+" "+j.By, "acme sqs:"+b.sqs.Name)
}

func TestAMessageThatIsDeliveredTwiceMakesOneJob(t *testing.T) {
	onSQS(t, func(b bridge, _ bool) {
		endpoint := b.meddle(func(action string, w http.ResponseWriter, r *http.Request, pass http.Handler) {
			if action == "DeleteMessageBatch" {
				refuse(w, "AccessDenied", "not now")
			} else {
				pass.ServeHTTP(w, r)
			}
		})
		b.send("g", "1")
		b.define(b.from(endpoint))
		first := b.serve("a")
		stop := first.work()
		first.awaitTrouble("cannot delete the messages whose jobs were added: SQS answered: not now")
		first.awaitDone("q", 1)
		stop()
		b.Must(first.Close())

		b.define(b.from(b.sqs.Endpoint))
		second := b.serve("a")
		second.work()
		testkit.Eventually(b, "messages", b.sqs.Held, 0)
		b.send("g", "2")
		b.notes.Await(b, "1 2")
		second.awaitDone("q", 2)
	})
}

func TestAMessageStaysUntilItsJobIsDurable(t *testing.T) {
	b := bridge{embedded(t), servertest.SQS(t, false)}
	b.Write("store", "a file, where a folder is needed")
	b.define(b.from(b.sqs.Endpoint), "large_messages: {threshold: 1kB, repository: store}")
	large := `"` + strings.Repeat("x", 2000) + `"`
	b.send("", large)
	n := b.serve("a")
	n.work()
	n.awaitTrouble("large messages")
	testkit.Equal(b, "messages", b.sqs.Held(), 1)
	b.Remove("store")
	b.notes.Await(b, large)
	testkit.Eventually(b, "messages", b.sqs.Held, 0)
}

func TestJobsAreHandedToSQSWhateverTheirKeysAndIDs(t *testing.T) {
	onSQS(t, func(b bridge, fifo bool) {
		b.defineSender(b.sqs.Endpoint)
		n := b.open("a")
		n.work()
		odd := "Zoë & co " + strings.Repeat("é", 90)
		n.add(queue.New{ID: odd, Key: odd, Args: "\uffff😀"}, queue.New{ID: "plain", Key: "acme"},
			queue.New{ID: "plain", Args: 3},
			queue.New{ID: "large", Args: strings.Repeat("x", 1<<20)},
			queue.New{ID: "large here", Args: strings.Repeat("x", 300_000)}) // ElasticMQ takes 256 KiB
		n.awaitCounts(queue.Counts{Done: 3, Succeeded: 3, Broken: 2, Failed: 2})
		testkit.MustContain(b, n.await("large", queue.Broken).Error, "SQS takes up to 1048576")

		byBody := map[string]client.SQSMessage{}
		for _, m := range b.receiveAll() {
			byBody[m.Body] = m
		}
		testkit.Equal(b, "messages", len(byBody), 3)
		testkit.Equal(b, "the id", byBody[`"\uffff😀"`].Attributes["Weir-Job-Id"], url.PathEscape(odd))
		testkit.Equal(b, "the key", byBody["{}"].Attributes["Weir-Key"], "acme")
		if fifo {
			testkit.Equal(b, "the group", byBody["{}"].Group, "acme")
		}
	})
}

// The answers to the first attempt are lost, so the job is sent several times.
func TestAJobThatIsSentTwiceArrivesOnce(t *testing.T) {
	onSQS(t, func(b bridge, fifo bool) {
		var sent atomic.Int64
		b.defineSender(b.meddle(func(action string, w http.ResponseWriter, r *http.Request, pass http.Handler) {
			if action == "SendMessage" && sent.Add(1) <= 3 {
				pass.ServeHTTP(httptest.NewRecorder(), r)
				w.WriteHeader(http.StatusServiceUnavailable)
			} else {
				pass.ServeHTTP(w, r)
			}
		}))
		sender := b.open("sender")
		sender.work()
		sender.add(queue.New{Key: "Zoë & co", Label: "é", Args: 1})
		sender.awaitCounts(queue.Counts{Done: 1, Succeeded: 1, Failed: 1})
		want := 4
		if fifo {
			want = 1
		}
		testkit.Equal(b, "messages", b.sqs.Held(), want)

		b.define(b.from(b.sqs.Endpoint))
		receiver := b.open("receiver", queue.Handler("h", func(_ context.Context, j job) error {
			b.notes.Add(j.Key, "/", j.Label)
			return nil
		}))
		receiver.work()
		testkit.Eventually(b, "messages", b.sqs.Held, 0)
		receiver.awaitCounts(queue.Counts{Done: 1, Succeeded: 1})
		b.notes.Await(b, "Zoë & co/é")
	})
}

// The machine's role comes from a stand-in for a container's agent, and from nowhere else.
func TestTheRecipeForSQS(t *testing.T) {
	payments, exports := servertest.SQS(t, true), servertest.SQS(t, true)
	role := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"AccessKeyId": "role", "SecretAccessKey": "s", "Token": "t",
			"Expiration": "2100-01-01T00:00:00Z"}`)
	}))
	t.Cleanup(role.Close)
	t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", role.URL)
	for _, name := range []string{
		"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_WEB_IDENTITY_TOKEN_FILE",
		"AWS_CONTAINER_AUTHORIZATION_TOKEN", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
	} {
		t.Setenv(name, "")
	}
	b := bridge{&harness{Harness: testkit.New(t)}, payments}
	endpoint := b.meddle(func(_ string, w http.ResponseWriter, r *http.Request, pass http.Handler) {
		signed := testkit.Contains(r.Header.Get("Authorization"), "Credential=role/", "/eu-west-1/sqs/aws4_request")
		if signed != nil || r.Header.Get("X-Amz-Security-Token") != "t" {
			t.Errorf("a request is not signed for the role: %v", signed)
		}
		pass.ServeHTTP(w, r)
	})
	b.Write(b.file(), testkit.Recipe(t, "docs/reference/sqs.md#amazon-sqs", "region:", "endpoint: '"+endpoint+"', region:",
		"payments.fifo", payments.Name, "exports.fifo", exports.Name, "book-payment", "h"))
	n := b.serve("a")
	n.work()
	b.send("acme", "1")
	b.notes.Await(b, "1")
	b.Must(n.Enqueue(t.Context(), []machine.Job{{Queue: "exports"}}))
	testkit.Eventually(b, "messages", exports.Held, 1)
}

func TestTroubleWithSQSIsExplained(t *testing.T) {
	b := bridge{embedded(t), servertest.SQS(t, false)}
	quoting := b.meddle(func(_ string, w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		refuse(w, "InvalidSignatureException", "the request was x-amz-security-token:t0ken")
	})
	b.define("from: sqs://missing, sqs: "+sqsSettings(b.sqs.Endpoint), "  signed: {virtual: true, "+b.from(quoting)+"}")
	n := b.serve("a")
	n.work()
	n.awaitTrouble("sqs://missing: SQS answered")
	testkit.MustContain(b, n.IntakeError("q"), "create the queue missing")
	testkit.Eventually(b, "the trouble", func() string { return n.IntakeError("signed") }, "sqs://"+b.sqs.Name+
		": SQS refused the signature; check sqs.secret_key, sqs.region and this machine's clock")
	testkit.Equal(b, "the trouble of another queue", n.IntakeError("standard"), "")

	err := n.Create(t.Context(), "made", "{virtual: true, "+b.from(b.sqs.Endpoint)+"}", "someone")
	b.Assert(errors.Is(err, queue.ErrInvalid), "a request has named a source: %v", err)
}

func TestMistakesInSQSSettingsAreExplained(t *testing.T) {
	const aws = "{region: r, credentials: anonymous}"
	const source = "from: sqs://a, sqs: " + aws
	for text, want := range map[string]string{
		"q: {handler: h, from: sqs://a}":                                        "needs `sqs` beside it",
		"q: {handler: h, sqs: " + aws + "}":                                     "there is none",
		"q: {handler: h, from: 'sqs://id:pw@a', sqs: " + aws + "}":              "write sqs://QUEUE",
		"q: {handler: h, from: sqs://a, sqs: {region: r}}":                      "needs access_key and secret_key",
		"q: {handler: h, from: sqs://a, sqs: {credentials: anonymous}}":         "needs the region",
		"q: {handler: {sqs: sqs://a}}":                                          "needs `connection` beside it",
		"q: {handler: {sqs: sqs://a, connection: " + aws + ", exec: [x]}}":      "give either exec",
		"standard: {" + source + "}":                                            "the standard queue takes no `from`",
		"q: {" + source + ", handler: {sqs: sqs://a, connection: " + aws + "}}": "would hand each job back",
		"p: {handler: h, " + source + "}, q: {handler: h, " + source + "}":      "queue p takes its jobs from sqs://a too",
	} {
		folder := testkit.NewFolder(t)
		folder.Write("queues.yaml", "queues: {"+text+"}")
		_, err := profiles.LoadQueues(folder.Path("queues.yaml"))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), ":pw") {
			t.Errorf("%s gave %v, want %q", text, err, want)
		}
	}
}
