package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/smithy-go"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"example.com/weir/internal/base/errs"
	"example.com/weir/profiles"
)

// The limits of SQS.
const (
	SQSBatch        = 10 // messages that are received or deleted at once
	SQSLongestWait  = 20 * time.Second
	sqsMessageBytes = 1 << 20
)

// SQS is a client for one queue. It is safe for concurrent use.
type SQS struct {
	settings  *profiles.SQS
	api       *sqs.Client
	transport *http.Transport
	url       atomic.Pointer[string] // of the queue, once the server has told it
}

// SQSMessage is a message. Only a FIFO queue's have a Group and a DeduplicationID.
type SQSMessage struct {
	Body                   string
	Attributes             map[string]string // those that are text
	Group, DeduplicationID string

	ID, Receipt string // of one that was received
}

// NewSQS returns a client whose Receive may wait up to longestWait. It connects when it is first used.
// It takes nothing from the environment, or from the files of AWS's own tools, but a role that the settings ask for.
func NewSQS(settings *profiles.SQS, longestWait time.Duration) (*SQS, error) {
	c := settings.Connection
	transport, err := awsTransport("sqs", c, c.Timeout+longestWait)
	if err != nil {
		return nil, err
	}
	transport.MaxIdleConnsPerHost = transport.MaxIdleConns
	refuseRedirect := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	options := sqs.Options{
		Region:      cmp.Or(c.Region, "us-east-1"),
		HTTPClient:  &http.Client{Transport: transport, CheckRedirect: refuseRedirect},
		Credentials: sdkCredentials{awsCredentials("sqs", c)},
		Retryer: retry.NewStandard(func(o *retry.StandardOptions) {
			o.RateLimiter = ratelimit.None // whose error would hide the cause
			o.Backoff = retry.NewExponentialJitterBackoff(time.Second / 2)
		}),
	}
	if c.Credentials == "anonymous" {
		options.Credentials = aws.AnonymousCredentials{}
	}
	if c.Endpoint != nil {
		options.BaseEndpoint = new(c.Endpoint.String())
	}
	return &SQS{settings: settings, api: sqs.New(options), transport: transport}, nil
}

// sdkCredentials gives the SDK the credentials that S3 would have. Those renew themselves.
type sdkCredentials struct{ *credentials.Credentials }

func (c sdkCredentials) Retrieve(context.Context) (aws.Credentials, error) {
	v, err := c.GetWithContext(nil)
	return aws.Credentials{
		AccessKeyID: v.AccessKeyID, SecretAccessKey: v.SecretAccessKey, SessionToken: v.SessionToken,
	}, err
}

// Close closes the idle connections.
func (s *SQS) Close() { s.transport.CloseIdleConnections() }

// queueURL returns what names the queue in a request. Requests go to the endpoint, whatever host that has.
func (s *SQS) queueURL(ctx context.Context) (*string, error) {
	if known := s.url.Load(); known != nil {
		return known, nil
	}
	found, err := s.api.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{
		QueueName: &s.settings.Name, QueueOwnerAWSAccountId: unlessEmpty(s.settings.Account),
	})
	if err != nil {
		return nil, s.explain(err)
	}
	s.url.Store(found.QueueUrl)
	return found.QueueUrl, nil
}

// Check returns why the queue cannot be found, and changes nothing.
func (s *SQS) Check(ctx context.Context) error {
	_, err := s.queueURL(ctx)
	return err
}

func unlessEmpty(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// Send sends a message. Its error is errs.ErrInvalid if SQS will not take that one, however often it is sent.
func (s *SQS) Send(ctx context.Context, m SQSMessage) error {
	const dataType = "String"
	size := len(m.Body)
	attributes := map[string]types.MessageAttributeValue{}
	for name, value := range m.Attributes {
		if value != "" { // which SQS refuses
			attributes[name] = types.MessageAttributeValue{DataType: new(dataType), StringValue: &value}
			size += len(name) + len(dataType) + len(value)
		}
	}
	if size > sqsMessageBytes {
		return errs.Newf(errs.ErrInvalid, "the message has %d bytes with its attributes, and SQS takes up to %d; "+
			"pass a reference in place of the data", size, sqsMessageBytes)
	}
	queue, err := s.queueURL(ctx)
	if err != nil {
		return err
	}
	_, err = s.api.SendMessage(ctx, &sqs.SendMessageInput{
		QueueUrl:               queue,
		MessageBody:            &m.Body,
		MessageAttributes:      attributes,
		MessageGroupId:         unlessEmpty(m.Group),
		MessageDeduplicationId: unlessEmpty(m.DeduplicationID),
	})
	refusals := []string{"InvalidParameterValue", "InvalidMessageContents", "InvalidAttributeValue"}
	if slices.Contains(refusals, sqsCode(err)) {
		return errs.Mark(s.explain(err), errs.ErrInvalid)
	}
	return s.explain(err)
}

// Receive returns up to SQSBatch messages, with those of a group in order. It waits for the first for whole seconds.
func (s *SQS) Receive(ctx context.Context, wait time.Duration) ([]SQSMessage, error) {
	queue, err := s.queueURL(ctx)
	if err != nil {
		return nil, err
	}
	received, err := s.api.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{
		QueueUrl:                    queue,
		MaxNumberOfMessages:         SQSBatch,
		WaitTimeSeconds:             int32(wait.Seconds()),
		MessageAttributeNames:       []string{"All"},
		MessageSystemAttributeNames: []types.MessageSystemAttributeName{types.MessageSystemAttributeNameAll},
	})
	if err != nil {
		return nil, s.explain(err)
	}
	var messages []SQSMessage
	for _, r := range received.Messages {
		m := SQSMessage{
			ID: aws.ToString(r.MessageId), Receipt: aws.ToString(r.ReceiptHandle), Body: aws.ToString(r.Body),
			Attributes: map[string]string{},
		}
		for name, value := range r.MessageAttributes {
			m.Attributes[name] = aws.ToString(value.StringValue)
		}
		if s.settings.IsFIFO() { // in a standard queue a group is a tenant, and has no order
			m.Group, m.DeduplicationID = r.Attributes["MessageGroupId"], r.Attributes["MessageDeduplicationId"]
		}
		messages = append(messages, m)
	}
	return messages, nil
}

// Delete deletes up to SQSBatch messages. It can be repeated. One that has since been received again may stay.
func (s *SQS) Delete(ctx context.Context, messages []SQSMessage) error {
	queue, err := s.queueURL(ctx)
	if err != nil {
		return err
	}
	var entries []types.DeleteMessageBatchRequestEntry
	for i, m := range messages {
		entries = append(entries,
			types.DeleteMessageBatchRequestEntry{Id: new(strconv.Itoa(i)), ReceiptHandle: &m.Receipt})
	}
	deleted, err := s.api.DeleteMessageBatch(ctx, &sqs.DeleteMessageBatchInput{QueueUrl: queue, Entries: entries})
	if err != nil {
		return s.explain(err)
	}
	for _, failed := range deleted.Failed {
		code := aws.ToString(failed.Code)
		if !failed.SenderFault && code != "ReceiptHandleIsInvalid" { // an old receipt never gets better
			return s.explain(&smithy.GenericAPIError{Code: code, Message: aws.ToString(failed.Message)})
		}
	}
	return nil
}

// sqsCode returns the code of the server's refusal, or "".
func sqsCode(err error) string {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		return strings.TrimPrefix(refusal.ErrorCode(), "AWS.SimpleQueueService.")
	}
	return ""
}

// explain keeps the cause of an error of the SDK's, and adds what to check. Nil stays nil.
func (s *SQS) explain(err error) error {
	if err == nil || errors.Is(err, errNoRole) || errors.Is(err, context.Canceled) {
		return err
	}
	refusal, refused := errors.AsType[smithy.APIError](err)
	if !refused {
		if request, ok := errors.AsType[*url.Error](err); ok {
			err = request.Err
		}
		return fmt.Errorf("%w; %s", err, awsNetworkAdvice("sqs", err))
	}
	code := sqsCode(err)
	is := func(codes ...string) bool { return slices.Contains(codes, code) }
	// Such an answer can quote the request, with its session token.
	if is("SignatureDoesNotMatch", "InvalidSignatureException", "IncompleteSignature") {
		return errors.New("SQS refused the signature; check sqs.secret_key, sqs.region and this machine's clock")
	}
	advice := "the server's code is " + code
	switch {
	case is("NonExistentQueue", "QueueDoesNotExist"):
		advice = "create the queue " + s.settings.Name + ", or check its name, its account and sqs.region"
	case is("InvalidClientTokenId", "UnrecognizedClientException"):
		advice = "check sqs.access_key"
	case is("ExpiredToken", "ExpiredTokenException"):
		advice = "renew sqs.session_token"
	case is("AccessDenied", "AccessDeniedException"):
		advice = "check the credentials, and what the queue's policy allows them"
	}
	return fmt.Errorf("SQS answered: %s; %s", strings.TrimSuffix(refusal.ErrorMessage(), "."), advice)
}
