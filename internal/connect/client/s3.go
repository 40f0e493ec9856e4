package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/minio/minio-go/v7"

	"example.com/weir/profiles"
)

// S3 is a client for one bucket. It is safe for concurrent use.
type S3 struct {
	// Core has the protocol's calls, and Core.Client those built on them. Both try
	// a failed request again.
	minio.Core
	Bucket    string
	transport *http.Transport
}

// NewS3 returns a client. It connects when it is first used.
func NewS3(settings *profiles.S3) (*S3, error) {
	endpoint := settings.Endpoint
	if endpoint == nil {
		endpoint = &url.URL{Scheme: "https", Host: "s3.amazonaws.com"}
	}
	transport, err := awsTransport("s3", settings, settings.Timeout)
	if err != nil {
		return nil, err
	}
	core, err := minio.NewCore(endpoint.Host, &minio.Options{
		Creds:      awsCredentials("s3", settings),
		Secure:     endpoint.Scheme == "https",
		Region:     settings.Region,
		Transport:  conditional{transport},
		MaxRetries: 4,
	})
	if err != nil {
		return nil, fmt.Errorf("s3.endpoint: %w", err)
	}
	return &S3{*core, settings.Bucket, transport}, nil
}

// Close closes the idle connections.
func (s *S3) Close() { s.transport.CloseIdleConnections() }

type ifMatchKey struct{}

// IfMatch has a deletion fail with PreconditionFailed unless the object has that
// ETag, on servers that can tell. The client has no option for it.
func IfMatch(ctx context.Context, etag string) context.Context {
	return context.WithValue(ctx, ifMatchKey{}, etag)
}

type conditional struct{ http.RoundTripper }

func (c conditional) RoundTrip(r *http.Request) (*http.Response, error) {
	if etag, _ := r.Context().Value(ifMatchKey{}).(string); etag != "" && r.Method == http.MethodDelete {
		r = r.Clone(r.Context())
		r.Header.Set("If-Match", `"`+etag+`"`)
	}
	return c.RoundTripper.RoundTrip(r)
}

// S3Code returns the code of the server's refusal, such as NoSuchKey, or "".
func S3Code(err error) string {
	var refusal minio.ErrorResponse
	errors.As(err, &refusal)
	return refusal.Code
}

// Explain adds the server and what to check to an error of the client's. Nil stays nil.
func (s *S3) Explain(err error) error {
	if err == nil || errors.Is(err, errNoRole) || errors.Is(err, context.Canceled) {
		return err
	}
	if request := (*url.Error)(nil); errors.As(err, &request) {
		err = request.Err
	}
	var advice string
	switch code := S3Code(err); {
	case code == "NoSuchBucket":
		advice = "create the bucket " + s.Bucket + ", or correct its name"
	case code == "InvalidAccessKeyId":
		advice = "check s3.access_key"
	case code == "SignatureDoesNotMatch":
		advice = "check s3.secret_key"
	case code == "ExpiredToken", code == "InvalidToken":
		advice = "renew s3.session_token"
	case code == "AccessDenied":
		advice = "check the credentials, and what the bucket's policy allows them"
	case code == "AuthorizationHeaderMalformed", code == "PermanentRedirect", code == "InvalidRegion":
		advice = "check s3.region"
	case code == "RequestTimeTooSkewed":
		advice = "set this machine's clock"
	case code != "":
		advice = "the server's code is " + code
	default:
		advice = awsNetworkAdvice("s3", err)
	}
	return fmt.Errorf("S3 at %s: %w; %s", s.EndpointURL().Host, err, advice)
}
