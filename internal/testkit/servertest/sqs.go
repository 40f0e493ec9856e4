package servertest

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"example.com/weir/internal/connect/client"
	"example.com/weir/internal/testkit"
	"example.com/weir/profiles"
)

// SQSQueue is one test's queue on ElasticMQ, which checks no credentials.
type SQSQueue struct {
	*client.SQS
	Name     string
	Endpoint string // the server's URL
	url      *string
	t        testing.TB
}

var elasticMQ struct {
	once     sync.Once
	endpoint *url.URL
	api      *sqs.Client
	err      error
}

// SQS returns an empty queue, in which a message that is not deleted comes again after 2 s.
// The first call starts ElasticMQ on loopback.
func SQS(t testing.TB, fifo bool) *SQSQueue {
	t.Helper()
	testkit.Tool(t, "elasticmq")
	elasticMQ.once.Do(func() { elasticMQ.err = server{1, prepareElasticMQ, elasticMQReady}.start("elasticmq") })
	testkit.Must(t, elasticMQ.err)

	q := &SQSQueue{Name: testkit.Name(), Endpoint: elasticMQ.endpoint.String(), t: t}
	attributes := map[string]string{"VisibilityTimeout": "2"}
	if fifo {
		q.Name += ".fifo"
		attributes["FifoQueue"] = "true"
	}
	creation := &sqs.CreateQueueInput{QueueName: &q.Name, Attributes: attributes}
	made, err := elasticMQ.api.CreateQueue(t.Context(), creation)
	testkit.Must(t, err)
	q.url = made.QueueUrl
	connection := &profiles.S3{Endpoint: elasticMQ.endpoint, Credentials: "anonymous", Timeout: time.Minute}
	q.SQS, err = client.NewSQS(&profiles.SQS{Name: q.Name, Connection: connection}, 0)
	testkit.Must(t, err)
	t.Cleanup(q.Close)
	return q
}

func prepareElasticMQ(dir string, ports []int) ([]string, error) {
	elasticMQ.endpoint = &url.URL{Scheme: "http", Host: fmt.Sprint("127.0.0.1:", ports[0])}
	elasticMQ.api = sqs.New(sqs.Options{
		Region: "us-east-1", BaseEndpoint: new(elasticMQ.endpoint.String()),
		Credentials: aws.AnonymousCredentials{}, Retryer: aws.NopRetryer{},
	})
	settings := fmt.Sprintf(`include classpath("application.conf")
		node-address { host = "127.0.0.1", port = %d }
		rest-sqs { bind-hostname = "127.0.0.1", bind-port = %[1]d, sqs-limits = strict }
		rest-stats { enabled = false, bind-hostname = "127.0.0.1" }`, ports[0])
	path := filepath.Join(dir, "elasticmq.conf")
	return []string{path}, os.WriteFile(path, []byte(settings), 0o600)
}

func elasticMQReady() error {
	_, err := elasticMQ.api.ListQueues(context.Background(), &sqs.ListQueuesInput{})
	return err
}

// Held returns how many messages are not deleted, whether or not someone has received them.
func (q *SQSQueue) Held() (count int) {
	q.t.Helper()
	names := []types.QueueAttributeName{"ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"}
	got, err := elasticMQ.api.GetQueueAttributes(q.t.Context(),
		&sqs.GetQueueAttributesInput{QueueUrl: q.url, AttributeNames: names})
	testkit.Must(q.t, err)
	for _, name := range names {
		n, err := strconv.Atoi(got.Attributes[string(name)])
		testkit.Must(q.t, err)
		count += n
	}
	return count
}
